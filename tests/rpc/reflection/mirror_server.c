/*
 * A server that gives back each request, and a call's metadata as its headers and trailers:
 * mirror_server ADDRESS [hidden | CERTIFICATE KEY AUTHORITY]
 *
 * A request with `chosen_text` fails with that text. "hidden" turns reflection off.
 */
#include <stdio.h>

#include "tests/rpc/codec/everything.hydra.h"
#include "tests/rpc/codec/legacy.hydra.h"

static void reflect(codec_mirror_reflect_call *call, const Codec__Everything *request,
                    void *state) {
    (void)state;
    const hydra_metadata *metadata = hydra_call_metadata(call->base);
    for (hydra_metadata_entry entry = {0}; hydra_metadata_next(metadata, &entry);) {
        hydra_metadata_add_bytes(hydra_call_headers(call->base), entry.key, entry.value,
                                 entry.size_bytes);
        hydra_metadata_add_bytes(hydra_call_trailers(call->base), entry.key, entry.value,
                                 entry.size_bytes);
    }
    if (request->choice_case == CODEC__EVERYTHING__CHOICE_CHOSEN_TEXT) {
        hydra_call_fail(call->base, HYDRA_ABORTED, "%s", request->chosen_text);
    } else {
        codec_mirror_reflect_reply(call, request);
    }
}

static void reflect_each(codec_mirror_reflect_each_call *call, void *state) {
    (void)state;
    for (const Codec__Item *item; (item = codec_mirror_reflect_each_receive(call));) {
        codec_mirror_reflect_each_send_wait(call, item);
    }
    hydra_call_finish(call->base);
}

int main(int argc, char **argv) {
    hydra_status status;
    hydra_server_options options = {.listen = argv[1], .no_reflection = argc == 3};
    bool encrypted = argc == 5;
    if (encrypted) {
        hydra_tls_options files = {
            .certificate_file = argv[2], .key_file = argv[3], .authority_file = argv[4]};
        options.tls = hydra_tls_create(&files, &status);
    }
    hydra_server *server =
        !encrypted || options.tls ? hydra_server_create(&options, &status) : NULL;
    hydra_tls_destroy(options.tls);
    if (!server) {
        fprintf(stderr, "%s\n", status.message);
        return 1;
    }
    codec_mirror_handlers handlers = {
        .reflect = reflect, .reflect_each = reflect_each, .blocking.reflect_each = true};
    codec_mirror_serve(server, &handlers, NULL);
    codec_legacy_archive_serve(server, &(codec_legacy_archive_handlers){0}, NULL);
    fprintf(stderr, "listening on %s\n", hydra_server_address(server));
    hydra_code result = hydra_server_run(server);
    hydra_server_destroy(server);
    return result == HYDRA_OK ? 0 : 1;
}
