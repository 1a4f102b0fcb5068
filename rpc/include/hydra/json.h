/*
 * Protobuf's official JSON mapping, both ways. Any thread; the locale does not matter.
 *
 * A failure returns NULL with HYDRA_NOT_FOUND for a type that the schema lacks,
 * HYDRA_RESOURCE_EXHAUSTED and the limit's name, or HYDRA_INVALID_ARGUMENT and the path to the
 * fault, as in "items[2].size: expected a number".
 */
#ifndef HYDRA_JSON_H
#define HYDRA_JSON_H

#include <hydra/schema.h>

HYDRA_BEGIN_DECLARATIONS

/* NULL options mean the defaults, in brackets. HYDRA_UNLIMITED lifts a limit to its ceiling. */
typedef struct hydra_json_options {
    /* Writing */
    bool indent;         /* one value a line; otherwise the text is a single line */
    bool proto_names;    /* "user_name" instead of "userName". Reading always takes both */
    bool enum_numbers;   /* 2 instead of "RUNNING" */
    bool write_defaults; /* also zeros, "" and [], for fields with no presence */

    /* Reading */
    bool ignore_unknown; /* skips fields and enum names that the schema lacks */

    int64_t max_json_bytes;    /* the text read or written [128 MiB] */
    int64_t max_decoded_bytes; /* the memory that the message takes meanwhile [128 MiB] */
    int64_t max_nesting;       /* messages inside messages [100; 1,000] */

    /*
     * Asked when an Any holds a type that the schema lacks. Returns a schema that has it and
     * outlives the conversion, or NULL.
     */
    const hydra_schema *(*find_schema)(const char *type, void *context);
    void *context;
} hydra_json_options;

HYDRA_API char *hydra_json_from_message_sized(const hydra_schema *schema,
                                              const ProtobufCMessage *message,
                                              const hydra_json_options *options,
                                              size_t options_size,
                                              hydra_status *status) HYDRA_MUST_USE;
HYDRA_API void *hydra_json_to_message_sized(const hydra_schema *schema,
                                            const ProtobufCMessageDescriptor *type,
                                            const char *json, size_t json_bytes,
                                            const hydra_json_options *options, size_t options_size,
                                            hydra_status *status) HYDRA_MUST_USE;
HYDRA_API char *hydra_json_from_bytes_sized(const hydra_schema *schema, const char *type,
                                            const void *data, size_t size_bytes,
                                            const hydra_json_options *options, size_t options_size,
                                            hydra_status *status) HYDRA_MUST_USE;
HYDRA_API uint8_t *hydra_json_to_bytes_sized(const hydra_schema *schema, const char *type,
                                             const char *json, size_t json_bytes,
                                             size_t *size_bytes, const hydra_json_options *options,
                                             size_t options_size,
                                             hydra_status *status) HYDRA_MUST_USE;

/*
 * A generated message as JSON, for free(). Control characters in strings are escaped, so the text
 * is safe on a terminal. Unknown fields are left out.
 */
static inline HYDRA_MUST_USE char *hydra_json_from_message(const hydra_schema *schema,
                                                           const ProtobufCMessage *message,
                                                           const hydra_json_options *options,
                                                           hydra_status *status) {
    return hydra_json_from_message_sized(schema, message, options, sizeof *options, status);
}

/* One untrusted JSON value as a generated message, for hydra_message_free(). */
static inline HYDRA_MUST_USE void *hydra_json_to_message(const hydra_schema *schema,
                                                         const ProtobufCMessageDescriptor *type,
                                                         const char *json, size_t json_bytes,
                                                         const hydra_json_options *options,
                                                         hydra_status *status) {
    return hydra_json_to_message_sized(schema, type, json, json_bytes, options, sizeof *options,
                                       status);
}

/* The untrusted wire form of a message of the named type as JSON, for free(). */
static inline HYDRA_MUST_USE char *
hydra_json_from_bytes(const hydra_schema *schema, const char *type, const void *data,
                      size_t size_bytes, const hydra_json_options *options, hydra_status *status) {
    return hydra_json_from_bytes_sized(schema, type, data, size_bytes, options, sizeof *options,
                                       status);
}

/* One untrusted JSON value as the wire form of the named type, for free(). */
static inline HYDRA_MUST_USE uint8_t *hydra_json_to_bytes(const hydra_schema *schema,
                                                          const char *type, const char *json,
                                                          size_t json_bytes, size_t *size_bytes,
                                                          const hydra_json_options *options,
                                                          hydra_status *status) {
    return hydra_json_to_bytes_sized(schema, type, json, json_bytes, size_bytes, options,
                                     sizeof *options, status);
}

/*
 * Indented JSON for a person to fill in, for free(): every field of the type at its zero value, one
 * element in each list and map, and the first choice of each oneof. Recursion is cut short.
 */
HYDRA_API char *hydra_json_template(const hydra_schema *schema, const char *type,
                                    hydra_status *status) HYDRA_MUST_USE;

HYDRA_END_DECLARATIONS

#endif
