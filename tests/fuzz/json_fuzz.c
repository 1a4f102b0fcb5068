/*
 * JSON, both ways: what is read can be written, and what is written reads back and is written the
 * same again.
 *
 * The input is a byte for the type and a byte of choices, then JSON or a message's wire form.
 */
#include <stdlib.h>

#include "tests/fuzz/samples.h"

enum choices {
    FROM_WIRE = 0x01,
    INDENT = 0x02,
    PROTO_NAMES = 0x04,
    ENUM_NUMBERS = 0x08,
    WRITE_DEFAULTS = 0x10,
    IGNORE_UNKNOWN = 0x20,
    SHALLOW = 0x40,
};

#define SHALLOW_NESTING 4

void fuzz_make_seeds(void) {
    for (size_t i = 0; i < sample_count; i++) {
        uint8_t choices[] = {samples[i].type, 0};
        fuzz_add_seed((slice){choices, sizeof choices}, hy_slice_of_text(samples[i].json));
        size_t size_bytes;
        uint8_t *data = sample_encode(&samples[i], &size_bytes);
        choices[1] = FROM_WIRE;
        fuzz_add_seed((slice){choices, sizeof choices}, (slice){data, size_bytes});
        free(data);
    }
}

/* Returns the JSON of a wire form that came from `source`. */
static char *write_json(const char *type, slice wire, const hydra_json_options *options,
                        slice source) {
    hydra_status status;
    char *json =
        hydra_json_from_bytes(sample_schema(), type, wire.data, wire.size, options, &status);
    if (!json) {
        fuzz_fail("%.*s\nwas read, but cannot be written: %s", (int)source.size, source.data,
                  status.message);
    }
    return json;
}

static void check_written(const char *type, const char *json, hydra_json_options options) {
    options.ignore_unknown = false;
    hydra_status status;
    size_t size_bytes;
    uint8_t *data = hydra_json_to_bytes(sample_schema(), type, json, strlen(json), &size_bytes,
                                        &options, &status);
    if (!data) {
        fuzz_fail("%s\nwas written, but cannot be read: %s", json, status.message);
    }
    char *again = write_json(type, (slice){data, size_bytes}, &options, hy_slice_of_text(json));
    if (strcmp(json, again) != 0) {
        fuzz_fail("%s\ncame back as\n%s", json, again);
    }
    free(again);
    free(data);
}

static void start_from_wire(const char *type, slice wire, const hydra_json_options *options) {
    hydra_status status;
    char *json =
        hydra_json_from_bytes(sample_schema(), type, wire.data, wire.size, options, &status);
    if (!json) {
        require_refusal(&status);
        return;
    }
    check_written(type, json, *options);
    free(json);
}

/* A generated struct may be refused where the wire form is not, since it cannot hold a NUL. */
static void check_struct(const ProtobufCMessageDescriptor *type, const char *json,
                         const hydra_json_options *options) {
    hydra_status status;
    ProtobufCMessage *message =
        hydra_json_to_message(sample_schema(), type, json, strlen(json), options, &status);
    if (!message) {
        require(strstr(json, "\\u0000"));
        require_refusal(&status);
        return;
    }
    char *again = hydra_json_from_message(sample_schema(), message, options, &status);
    if (!again || strcmp(json, again) != 0) {
        fuzz_fail("%s\ncame out of a struct as\n%s", json, again ? again : status.message);
    }
    free(again);
    hydra_message_free(message);
}

static void start_from_json(const ProtobufCMessageDescriptor *type, slice text,
                            const hydra_json_options *options) {
    hydra_status status;
    size_t size_bytes;
    uint8_t *data = hydra_json_to_bytes(sample_schema(), type->name, (const char *)text.data,
                                        text.size, &size_bytes, options, &status);
    if (!data) {
        require_refusal(&status);
        return;
    }
    char *json = write_json(type->name, (slice){data, size_bytes}, options, text);
    check_written(type->name, json, *options);
    check_struct(type, json, options);
    free(json);
    free(data);
}

void fuzz_one(slice input) {
    const ProtobufCMessageDescriptor *type = sample_type(fuzz_choose(&input));
    uint8_t choices = fuzz_choose(&input);
    hydra_json_options options = {
        .indent = choices & INDENT,
        .proto_names = choices & PROTO_NAMES,
        .enum_numbers = choices & ENUM_NUMBERS,
        .write_defaults = choices & WRITE_DEFAULTS,
        .ignore_unknown = choices & IGNORE_UNKNOWN,
        .max_nesting = choices & SHALLOW ? SHALLOW_NESTING : 0,
    };
    if (choices & FROM_WIRE) {
        start_from_wire(type->name, input, &options);
    } else {
        start_from_json(type, input, &options);
    }
}
