/*
 * Converts messages, one a line, for comparison with another implementation.
 * `to-json` reads the wire form in hex and writes JSON, and `to-wire` does the reverse.
 * Both go through the generated struct, in the locale that the environment names.
 */
#include <hydra/json.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/rpc/codec/everything.pb-c.h"
#include "tests/rpc/codec/legacy.pb-c.h"

static bool print_json(const hydra_schema *schema, const ProtobufCMessageDescriptor *type,
                       char *line, hydra_status *status) {
    size_t size_bytes = strlen(line) / 2;
    for (size_t i = 0; i < size_bytes; i++) {
        line[i] = (char)strtol((char[]){line[2 * i], line[2 * i + 1], '\0'}, NULL, 16);
    }
    void *message = hydra_message_decode(type, line, size_bytes, status);
    char *json = message ? hydra_json_from_message(schema, message, NULL, status) : NULL;
    bool printed = json && puts(json) >= 0;
    free(json);
    hydra_message_free(message);
    return printed;
}

static bool print_wire(const hydra_schema *schema, const ProtobufCMessageDescriptor *type,
                       const char *line, hydra_status *status) {
    void *message = hydra_json_to_message(schema, type, line, strlen(line), NULL, status);
    size_t size_bytes;
    uint8_t *data = message ? hydra_message_encode(message, &size_bytes, status) : NULL;
    for (size_t i = 0; data && i < size_bytes; i++) {
        printf("%02x", data[i]);
    }
    bool printed = data && puts("") >= 0;
    free(data);
    hydra_message_free(message);
    return printed;
}

int main(int argc, char **argv) {
    if (argc != 3 || !setlocale(LC_ALL, "")) {
        fputs("usage: convert to-json|to-wire Everything|Record, in a locale that exists\n",
              stderr);
        return 2;
    }
    hydra_status status = {HYDRA_UNKNOWN, "cannot write"};
    bool is_record = strcmp(argv[2], "Record") == 0;
    const hydra_proto_file *file =
        is_record ? &tests_rpc_codec_legacy_proto : &tests_rpc_codec_everything_proto;
    const ProtobufCMessageDescriptor *type =
        is_record ? &codec__legacy__record__descriptor : &codec__everything__descriptor;
    hydra_schema *schema = hydra_schema_create(&file, 1, &status);
    bool good = schema != NULL;
    char *line = NULL;
    size_t capacity = 0;
    while (good && getline(&line, &capacity, stdin) > 0) {
        good = strcmp(argv[1], "to-json") == 0 ? print_json(schema, type, line, &status)
                                               : print_wire(schema, type, line, &status);
    }
    if (!good) {
        fprintf(stderr, "convert: %s\n", status.message);
    }
    free(line);
    hydra_schema_destroy(schema);
    return good ? 0 : 1;
}
