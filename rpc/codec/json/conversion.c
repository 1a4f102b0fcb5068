/* The public JSON functions, and what reading and writing share. */
#include "rpc/codec/json/conversion.h"

#include <inttypes.h>
#include <stdlib.h>

#include "rpc/base/options.h"

#define DEFAULT_MAX_JSON_BYTES (128 * 1024 * 1024)
#define LARGEST_SIZE_LIMIT (SIZE_MAX / 4)

bool hy_json_fail(conversion *conversion, const field_path *path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    hy_path_fail(path, conversion->decoder.status, HYDRA_INVALID_ARGUMENT, format, arguments);
    va_end(arguments);
    return false;
}

bool hy_json_descend(conversion *conversion, const field_path *path) {
    if (conversion->decoder.depth_left == 0) {
        return hy_decoder_too_deep(&conversion->decoder, path);
    }
    conversion->decoder.depth_left--;
    return true;
}

void hy_json_ascend(conversion *conversion) {
    conversion->decoder.depth_left++;
}

static const message_type *ask_for_type(const hydra_json_options *options, slice name) {
    if (!options->find_schema || name.size > MAX_NAME_BYTES || memchr(name.data, '\0', name.size)) {
        return NULL;
    }
    char terminated[MAX_NAME_BYTES + 1] = "";
    memcpy(terminated, name.data, name.size);
    const hydra_schema *schema = options->find_schema(terminated, options->context);
    return schema ? hy_schema_find_type(schema, name) : NULL;
}

const message_type *hy_json_resolve_any(conversion *conversion, slice url, const field_path *path) {
    const uint8_t *slash = url.size ? memrchr(url.data, '/', url.size) : NULL;
    if (!slash) {
        hy_json_fail(conversion, path,
                     "\"%s\" is not a type URL such as \"type.googleapis.com/package.Message\"",
                     hy_excerpt(url).text);
        return NULL;
    }
    slice name = {slash + 1, url.size - (size_t)(slash + 1 - url.data)};
    const message_type *type = hy_schema_find_type(conversion->schema, name);
    type = type ? type : ask_for_type(&conversion->options, name);
    if (!type) {
        hy_decoder_fail(&conversion->decoder, path, HYDRA_NOT_FOUND,
                        "the Any holds a \"%s\", which the schema lacks", hy_excerpt(name).text);
    }
    return type;
}

static bool read_limit(const char *name, int64_t given, size_t standard, size_t ceiling,
                       size_t *limit, hydra_status *status) {
    if (given < HYDRA_UNLIMITED) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "%s is %" PRId64
                                "; give a positive number, 0 for the default, or HYDRA_UNLIMITED",
                                name, given);
    }
    bool is_lifted = given == HYDRA_UNLIMITED || (uint64_t)given > ceiling;
    *limit = given == 0 ? standard : is_lifted ? ceiling : (size_t)given;
    return true;
}

static bool read_limits(conversion *conversion, hydra_status *status) {
    const hydra_json_options *given = &conversion->options;
    decode_limits *limits = &conversion->limits;
    return read_limit("max_json_bytes", given->max_json_bytes, DEFAULT_MAX_JSON_BYTES,
                      LARGEST_SIZE_LIMIT, &conversion->max_json_bytes, status) &&
           read_limit("max_decoded_bytes", given->max_decoded_bytes, DEFAULT_MAX_DECODED_BYTES,
                      LARGEST_SIZE_LIMIT, &limits->max_decoded_bytes, status) &&
           read_limit("max_nesting", given->max_nesting, DEFAULT_MAX_NESTING, LARGEST_MAX_NESTING,
                      &limits->max_nesting, status);
}

/* Returns the named type, or NULL. Reset the conversion's arena either way. */
static const message_type *start(conversion *conversion, const hydra_schema *schema,
                                 const char *type_name, const hydra_json_options *options,
                                 size_t options_size, hydra_status *status) {
    hydra_json_options *ours = &conversion->options;
    hy_arena_init(&conversion->arena, NULL, 0);
    if (!hy_options_read(ours, sizeof *ours, options, options_size, status) ||
        !read_limits(conversion, status)) {
        return NULL;
    }
    conversion->schema = schema;
    conversion->decoder = hy_decoder_start(&conversion->limits, &conversion->arena, status);
    const symbol *found = hy_schema_find_loosely(schema, type_name);
    if (!found || !found->type) {
        hydra_status_set(status, HYDRA_NOT_FOUND, "the schema has no message type \"%s\"",
                         hy_excerpt(hy_slice_of_text(type_name)).text);
        return NULL;
    }
    return found->type;
}

char *hydra_json_from_bytes_sized(const hydra_schema *schema, const char *type, const void *data,
                                  size_t size_bytes, const hydra_json_options *options,
                                  size_t options_size, hydra_status *status) {
    conversion conversion;
    const message_type *found = start(&conversion, schema, type, options, options_size, status);
    slice bytes = {data, size_bytes};
    const ProtobufCMessage *message =
        found ? hy_decoder_read(&conversion.decoder, &found->descriptor, bytes, NULL) : NULL;
    char *json = message ? hy_json_write(&conversion, message) : NULL;
    hy_arena_reset(&conversion.arena);
    return json;
}

char *hydra_json_from_message_sized(const hydra_schema *schema, const ProtobufCMessage *message,
                                    const hydra_json_options *options, size_t options_size,
                                    hydra_status *status) {
    if (!message) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the message to write as JSON is NULL");
        return NULL;
    }
    size_t size_bytes;
    uint8_t *data = hydra_message_encode(message, &size_bytes, status);
    if (!data) {
        return NULL;
    }
    char *json = hydra_json_from_bytes_sized(schema, message->descriptor->name, data, size_bytes,
                                             options, options_size, status);
    free(data);
    return json;
}

static uint8_t *read_and_encode(conversion *conversion, const message_type *type, const char *json,
                                size_t json_bytes, size_t *size_bytes) {
    const ProtobufCMessage *message =
        type ? hy_json_read(conversion, type, (slice){(const uint8_t *)json, json_bytes}) : NULL;
    uint8_t *data =
        message ? hydra_message_encode(message, size_bytes, conversion->decoder.status) : NULL;
    hy_arena_reset(&conversion->arena);
    return data;
}

uint8_t *hydra_json_to_bytes_sized(const hydra_schema *schema, const char *type, const char *json,
                                   size_t json_bytes, size_t *size_bytes,
                                   const hydra_json_options *options, size_t options_size,
                                   hydra_status *status) {
    conversion conversion;
    const message_type *found = start(&conversion, schema, type, options, options_size, status);
    return read_and_encode(&conversion, found, json, json_bytes, size_bytes);
}

void *hydra_json_to_message_sized(const hydra_schema *schema,
                                  const ProtobufCMessageDescriptor *type, const char *json,
                                  size_t json_bytes, const hydra_json_options *options,
                                  size_t options_size, hydra_status *status) {
    conversion conversion;
    const message_type *found =
        start(&conversion, schema, type->name, options, options_size, status);
    size_t size_bytes;
    uint8_t *data = read_and_encode(&conversion, found, json, json_bytes, &size_bytes);
    void *message =
        data ? hy_decode_owned(type, data, size_bytes, &conversion.limits, status) : NULL;
    free(data);
    return message;
}

char *hydra_json_template(const hydra_schema *schema, const char *type, hydra_status *status) {
    static const hydra_json_options options = {.indent = true, .write_defaults = true};
    conversion conversion;
    const message_type *found = start(&conversion, schema, type, &options, sizeof options, status);
    const ProtobufCMessage *message = found ? hy_json_build_template(&conversion, found) : NULL;
    char *json = message ? hy_json_write(&conversion, message) : NULL;
    hy_arena_reset(&conversion.arena);
    return json;
}
