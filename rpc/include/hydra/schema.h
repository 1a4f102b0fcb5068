/* Schemas: the definitions in .proto files, at run time. JSON conversion needs one. */
#ifndef HYDRA_SCHEMA_H
#define HYDRA_SCHEMA_H

#include <hydra/message.h>

HYDRA_BEGIN_DECLARATIONS

/*
 * A schema never changes, so any number of threads may use it at once. It always includes Any,
 * Duration, Empty, FieldMask, Struct, Timestamp and the wrappers. Symbols are full names with no
 * leading dot, such as "helloworld.HelloRequest".
 */
typedef struct hydra_schema hydra_schema;

/*
 * The schema of generated files and of all that they import. Building one takes time, so keep it:
 *
 *     const hydra_proto_file *files[] = {&samples_greeter_greeter_proto};
 *     hydra_schema *schema = hydra_schema_create(files, 1, &status);
 */
HYDRA_API hydra_schema *hydra_schema_create(const hydra_proto_file *const *files, size_t count,
                                            hydra_status *status) HYDRA_MUST_USE;

/*
 * The schema of encoded FileDescriptorProtos, as reflection gives them. They need not be trusted,
 * may come in any order, and are copied. Of files with one name the first counts.
 *
 * Returns NULL with HYDRA_NOT_FOUND if a type is used but not defined, HYDRA_INVALID_ARGUMENT for
 * another fault, or HYDRA_RESOURCE_EXHAUSTED beyond 4,096 files, 32 MiB, 100,000 symbols, or 1,024
 * bytes in a name.
 */
HYDRA_API hydra_schema *hydra_schema_parse(const ProtobufCBinaryData *files, size_t count,
                                           hydra_status *status) HYDRA_MUST_USE;

HYDRA_API void hydra_schema_destroy(hydra_schema *schema);

/* It lives as long as its schema. Later versions may add fields at the end. */
typedef struct hydra_schema_method {
    const char *name; /* "package.Service/Method" */
    const char *request_type;
    const char *reply_type;
    bool streams_requests;
    bool streams_replies;
} hydra_schema_method;

/* The method "package.Service/Method" or "package.Service.Method", or NULL. */
HYDRA_API const hydra_schema_method *hydra_schema_find_method(const hydra_schema *schema,
                                                              const char *name);

/* A service's methods in the order declared. NULL past the last, or if there is no such service. */
HYDRA_API const hydra_schema_method *hydra_schema_method_at(const hydra_schema *schema,
                                                            const char *service, size_t index);

/*
 * The definition of a service, method, message, enum or extension, with its comments, as .proto
 * text for free(). The text is UTF-8 with no control character but newline. Returns NULL with
 * HYDRA_NOT_FOUND if there is no such symbol.
 */
HYDRA_API char *hydra_schema_describe(const hydra_schema *schema, const char *symbol,
                                      hydra_status *status) HYDRA_MUST_USE;

HYDRA_END_DECLARATIONS

#endif
