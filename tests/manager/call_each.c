/*
 * call_each ADDRESS AUTHORITY-FILE METHOD...: sends an empty request to each method, with no
 * reflection first, and prints a line with each status. It shows the credential, if any, that is in
 * CALL_AUTHORIZATION or in the files CALL_CERTIFICATE and CALL_KEY.
 */
#include <hydra/stub.h>
#include <stdio.h>
#include <stdlib.h>

#define TIMEOUT_MS 30000
#define FIRST_METHOD 3

static void call(hydra_channel *channel, const hydra_method *method,
                 const hydra_metadata *metadata) {
    hydra_raw_message request = HYDRA_RAW_MESSAGE_INIT;
    hydra_call_options options = {.timeout_ms = TIMEOUT_MS, .metadata = metadata};
    hydra_status status;
    hydra_call *stream =
        hydra_stub_open(channel, method, &request.base, NULL, &options, sizeof options, &status);
    if (hydra_stub_receive(stream)) { /* a watch would never end */
        puts(hydra_code_name(HYDRA_OK));
        hydra_call_destroy(stream);
        return;
    }
    if (hydra_stub_close(stream, NULL, &status)) {
        puts(hydra_code_name(HYDRA_OK));
    } else {
        printf("%s %s\n", hydra_code_name(status.code), status.message);
    }
}

int main(int argc, char **argv) {
    if (argc <= FIRST_METHOD) {
        fputs("Usage: call_each ADDRESS AUTHORITY-FILE METHOD...\n", stderr);
        return 2;
    }
    hydra_status status;
    hydra_tls_options trust = {
        .authority_file = argv[2],
        .peer_name = "hydra-manager",
        .certificate_file = getenv("CALL_CERTIFICATE"),
        .key_file = getenv("CALL_KEY"),
    };
    hydra_tls *tls = hydra_tls_create(&trust, &status);
    hydra_channel *channel =
        tls ? hydra_channel_open(argv[1], &(hydra_channel_options){.tls = tls}, &status) : NULL;
    hydra_tls_destroy(tls);
    if (!channel) {
        fprintf(stderr, "%s\n", status.message);
        return 1;
    }
    hydra_metadata *metadata = hydra_metadata_create();
    const char *authorization = getenv("CALL_AUTHORIZATION");
    /* A method must outlive its call, which may last until the channel is destroyed. */
    hydra_method *methods = calloc((size_t)argc, sizeof *methods);
    bool ok = methods && metadata &&
              (!authorization ||
               hydra_metadata_add(metadata, "authorization", authorization) == HYDRA_OK);
    for (int i = FIRST_METHOD; ok && i < argc; i++) {
        methods[i] = (hydra_method){argv[i], &hydra_raw_message_descriptor,
                                    &hydra_raw_message_descriptor, HYDRA_STREAMS_REPLIES};
        call(channel, &methods[i], metadata);
    }
    hydra_metadata_destroy(metadata);
    hydra_channel_destroy(channel);
    free(methods);
    return ok ? 0 : 1;
}
