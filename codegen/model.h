/* The .proto files of one request, linked together, with the C name of everything in them. */
#ifndef HYDRA_CODEGEN_MODEL_H
#define HYDRA_CODEGEN_MODEL_H

#include "codegen/table.h"
#include "codegen/text.h"
#include "google/protobuf/compiler/plugin.pb-c.h"
#include "protobuf-c/protobuf-c.pb-c.h"

typedef Google__Protobuf__Compiler__CodeGeneratorRequest generator_request;
typedef Google__Protobuf__Compiler__CodeGeneratorResponse generator_response;
typedef Google__Protobuf__Compiler__CodeGeneratorResponse__File generated_file;
typedef Google__Protobuf__FileDescriptorProto file_proto;
typedef Google__Protobuf__DescriptorProto message_proto;
typedef Google__Protobuf__EnumDescriptorProto enum_proto;
typedef Google__Protobuf__FieldDescriptorProto field_proto;
typedef Google__Protobuf__ServiceDescriptorProto service_proto;
typedef Google__Protobuf__MethodDescriptorProto method_proto;
typedef Google__Protobuf__SourceCodeInfo__Location source_location;

#define FIELD_TYPE(name) GOOGLE__PROTOBUF__FIELD_DESCRIPTOR_PROTO__TYPE__TYPE_##name
#define FIELD_LABEL(name) GOOGLE__PROTOBUF__FIELD_DESCRIPTOR_PROTO__LABEL__LABEL_##name

typedef struct file file;
typedef struct type type;

/* Throughout, `renames` counts the underscores that the renaming rule added to a name. */

typedef struct oneof {
    const char *name;
    size_t renames;
    const char *member;   /* "kind_case" */
    const char *constant; /* "PKG__MESSAGE__KIND", which its constants begin with */
} oneof;

typedef struct field {
    field_proto *proto;
    type *type;   /* for a message or an enum */
    oneof *oneof; /* also for a proto3 `optional` field, unless a pointer shows its presence */
    bool is_map;
    bool is_in_map_entry;
    bool is_text; /* a string that is `char *` in C, rather than bytes */
    size_t renames;
    const char *member;
    const char *case_constant; /* in a oneof */
    const char *default_name;  /* the variable that holds its default, if it has one */
} field;

/* A message or an enum. */
struct type {
    type *next; /* in the same file; a nested type comes after its parent */
    const file *file;
    const type *parent;
    const char *name;
    const char *full_name; /* "pkg.Message" */
    message_proto *message;
    enum_proto *enumeration;
    field *fields; /* without groups, which the codec keeps as unknown fields */
    size_t field_count;
    size_t *value_renames;
    size_t renames;
    const char *camel; /* "Pkg__Message" */
    const char *lower; /* "pkg__message" */
    const char *upper; /* "PKG__MESSAGE" */
};

typedef struct method {
    const method_proto *proto;
    const char *wire_name; /* "pkg.Service/Method" */
    const char *comment;
    const type *request;
    const type *reply;
    const char *member; /* in the service's handlers */
    const char *prefix; /* "pkg_service_method" */
} method;

typedef struct service {
    const char *name;
    const char *full_name;
    const char *comment;
    method *methods;
    size_t method_count;
    const char *prefix; /* "pkg_service" */
} service;

struct file {
    file_proto *proto;
    const char *name;
    const char *c_package; /* the package, unless protobuf-c's option overrides it */
    bool is_proto3;
    bool const_strings;
    const file **imports;
    size_t import_count;
    table visible; /* by name: this file, and all that it imports, however indirectly */
    type *types;
    service *services;
    size_t service_count;
    const char *symbol; /* its hydra_proto_file */
};

typedef struct model {
    file *files; /* a file comes after those that it imports */
    size_t file_count;
    table files_by_name;
    table types_by_name;
} model;

/* Fills in everything but the C names. The model points into `request`. */
model *build_model(const generator_request *request);

bool is_repeated(const field *field);

/* Whether "not set" differs from "set to the default": an `optional` field, or one in a oneof. */
bool has_presence(const field *field, const file *file);

/* Whether protoc-gen-c puts a `has_NAME` member beside the field. */
bool has_presence_flag(const field *field, const file *file);

#endif
