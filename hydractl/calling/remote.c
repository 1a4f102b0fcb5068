/* Opening a channel as the flags say, and metadata in its command-line form. */
#include "hydractl/calling/remote.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"

#define BINARY_SUFFIX "-bin"
#define GRPC_TLS_PREFIX "grpcs://"
#define BLANKS " \t"
#define BASE64_GROUP_BYTES 3
#define BASE64_GROUP_SYMBOLS 4

/* ---- Metadata ---- */

static bool is_binary_key(const char *key) {
    size_t size = strlen(key);
    return size >= strlen(BINARY_SUFFIX) &&
           strcasecmp(key + size - strlen(BINARY_SUFFIX), BINARY_SUFFIX) == 0;
}

static hydra_code add_base64(hydra_metadata *metadata, const char *key, const char *text) {
    size_t symbols = strcspn(text, "=");
    if (symbols % BASE64_GROUP_SYMBOLS == 1 || text[symbols + strspn(text + symbols, "=")]) {
        return HYDRA_INVALID_ARGUMENT;
    }
    /* OpenSSL wants whole groups, and gRPC's tools leave the padding off. */
    size_t padded =
        (symbols + BASE64_GROUP_SYMBOLS - 1) / BASE64_GROUP_SYMBOLS * BASE64_GROUP_SYMBOLS;
    uint8_t *storage = allocate(2 * padded + 1, 1);
    memset(mempcpy(storage, text, symbols), '=', padded - symbols);
    hydra_code code = HYDRA_INVALID_ARGUMENT;
    if (!strpbrk(text, BLANKS) && EVP_DecodeBlock(storage + padded, storage, (int)padded) >= 0) {
        code = hydra_metadata_add_bytes(metadata, key, storage + padded,
                                        symbols * BASE64_GROUP_BYTES / BASE64_GROUP_SYMBOLS);
    }
    free(storage);
    return code;
}

static exit_status add_header(const invocation *invocation, hydra_metadata *metadata,
                              const char *header) {
    const char *colon = strchr(header, ':');
    if (!colon) {
        return report_usage(invocation, "-H takes 'KEY: VALUE', with a colon");
    }
    const char *value = colon + 1 + strspn(colon + 1, BLANKS);
    char *key = copy_bytes(header, (size_t)(colon - header));
    hydra_code code = is_binary_key(key) ? add_base64(metadata, key, value)
                                         : hydra_metadata_add(metadata, key, value);
    exit_status result = EXIT_OK;
    if (code == HYDRA_INVALID_ARGUMENT) {
        result =
            report_usage(invocation,
                         "cannot send the header \"%s\": a key is letters, digits, '-', '_' and "
                         "'.', and a value is printable ASCII, or base64 for a -bin key",
                         key);
    } else if (code != HYDRA_OK) {
        result = report_failure("out of memory");
    }
    free(key);
    return result;
}

static void print_base64(const uint8_t *bytes, size_t size_bytes) {
    for (size_t offset = 0; offset < size_bytes; offset += BASE64_GROUP_BYTES) {
        size_t left = size_bytes - offset;
        uint8_t group[BASE64_GROUP_SYMBOLS + 1];
        EVP_EncodeBlock(group, bytes + offset,
                        left < BASE64_GROUP_BYTES ? (int)left : BASE64_GROUP_BYTES);
        fputs((const char *)group, stderr);
    }
}

void print_metadata(const char *label, const hydra_metadata *metadata) {
    for (hydra_metadata_entry entry = {0}; hydra_metadata_next(metadata, &entry);) {
        fprintf(stderr, "%s ", label);
        print_text(stderr, entry.key);
        fputs(": ", stderr);
        if (is_binary_key(entry.key)) {
            print_base64((const uint8_t *)entry.value, entry.size_bytes);
        } else {
            print_text(stderr, entry.value);
        }
        fputc('\n', stderr);
    }
}

/* ---- The channel ---- */

static exit_status open_channel(const invocation *invocation, remote *remote) {
    hydra_tls_options tls = {
        .authority_file = flag_value(invocation, "authority"),
        .certificate_file = flag_value(invocation, "certificate"),
        .key_file = flag_value(invocation, "key"),
        .peer_name = flag_value(invocation, "peer-name"),
    };
    bool encrypted = flag_given(invocation, "tls") || tls.authority_file || tls.certificate_file ||
                     tls.key_file || tls.peer_name ||
                     strncmp(remote->target, GRPC_TLS_PREFIX, strlen(GRPC_TLS_PREFIX)) == 0;
    hydra_status status;
    if (strcmp(remote->target, MANAGER_TARGET) == 0) {
        if (encrypted) {
            return report_usage(invocation, "the target \"" MANAGER_TARGET "\" takes no TLS flags: "
                                            "it uses the current credential");
        }
        remote->channel = manager_open(invocation, &status);
        return remote->channel ? EXIT_OK : report_status(&status);
    }
    hydra_channel_options options = {.tls = encrypted ? hydra_tls_create(&tls, &status) : NULL};
    if (encrypted && !options.tls) {
        return report_status(&status);
    }
    remote->channel = hydra_channel_open(remote->target, &options, &status);
    hydra_tls_destroy(options.tls);
    if (remote->channel) {
        return EXIT_OK;
    }
    return status.code == HYDRA_INVALID_ARGUMENT ? report_usage(invocation, "%s", status.message)
                                                 : report_status(&status);
}

static exit_status open_remote(const invocation *invocation, remote *remote) {
    if (!flag_seconds(invocation, "timeout", &remote->timeout_ms)) {
        return EXIT_USAGE;
    }
    remote->metadata = must(hydra_metadata_create());
    exit_status result = EXIT_OK;
    const char *header;
    for (int position = 0;
         result == EXIT_OK && (header = flag_next(invocation, "header", &position));) {
        result = add_header(invocation, remote->metadata, header);
    }
    return result == EXIT_OK ? open_channel(invocation, remote) : result;
}

exit_status remote_run(const invocation *invocation,
                       exit_status (*body)(const struct invocation *, const remote *)) {
    remote remote = {.target = invocation->arguments[0]};
    exit_status result = open_remote(invocation, &remote);
    if (result == EXIT_OK) {
        result = body(invocation, &remote);
    }
    hydra_channel_destroy(remote.channel);
    hydra_metadata_destroy(remote.metadata);
    return result;
}
