/* Builds the model from protoc's descriptors, which protoc has already validated. */
#include "codegen/model.h"

#include <string.h>

#include "codegen/packing.h"

/* Field numbers in descriptor.proto, of which the paths of source locations are made. */
#define FILE_SERVICE_NUMBER 6
#define SERVICE_METHOD_NUMBER 2

typedef struct builder {
    model *model;
    file *file;
    type **end_of_types;
} builder;

static const char *qualify(const char *scope, const char *name) {
    return scope && *scope ? format("%s.%s", scope, name) : name;
}

static type *find_type(const model *model, const char *reference) {
    return reference ? table_get(&model->types_by_name, reference + strlen(".")) : NULL;
}

static type *add_type(builder *builder, const type *parent, const char *name) {
    type *added = allocate(1, sizeof *added);
    added->file = builder->file;
    added->parent = parent;
    added->name = name;
    added->full_name = qualify(parent ? parent->full_name : builder->file->proto->package, name);
    table_put(&builder->model->types_by_name, added->full_name, added);
    *builder->end_of_types = added;
    builder->end_of_types = &added->next;
    return added;
}

static void add_enums(builder *builder, const type *parent, enum_proto **protos, size_t count) {
    for (size_t i = 0; i < count; i++) {
        type *added = add_type(builder, parent, protos[i]->name);
        added->enumeration = protos[i];
        added->value_renames = allocate(protos[i]->n_value, sizeof *added->value_renames);
    }
}

static void add_messages(builder *builder, const type *parent, message_proto **protos,
                         size_t count) {
    for (size_t i = 0; i < count; i++) {
        type *added = add_type(builder, parent, protos[i]->name);
        added->message = protos[i];
        add_messages(builder, added, protos[i]->nested_type, protos[i]->n_nested_type);
        add_enums(builder, added, protos[i]->enum_type, protos[i]->n_enum_type);
    }
}

static bool is_map_entry(const type *type) {
    return type && type->message && type->message->options && type->message->options->map_entry;
}

static bool is_text(const field_proto *proto) {
    const ProtobufCFieldOptions *options =
        read_protobuf_c_options(proto->options, &protobuf_cfield_options__descriptor);
    return proto->type == FIELD_TYPE(STRING) && !(options && options->string_as_bytes);
}

static void add_fields(const model *model, type *owner) {
    const message_proto *message = owner->message;
    oneof *oneofs = allocate(message->n_oneof_decl, sizeof *oneofs);
    owner->fields = allocate(message->n_field, sizeof *owner->fields);
    for (size_t i = 0; i < message->n_field; i++) {
        field_proto *proto = message->field[i];
        if (proto->type == FIELD_TYPE(GROUP)) {
            continue;
        }
        field *added = &owner->fields[owner->field_count++];
        added->proto = proto;
        added->type = find_type(model, proto->type_name);
        added->is_map = is_map_entry(added->type);
        added->is_in_map_entry = is_map_entry(owner);
        added->is_text = is_text(proto);
        bool is_optional_message = proto->proto3_optional && proto->type == FIELD_TYPE(MESSAGE);
        if (proto->has_oneof_index && !is_optional_message) {
            added->oneof = &oneofs[proto->oneof_index];
            added->oneof->name = proto->proto3_optional
                                     ? proto->name
                                     : message->oneof_decl[proto->oneof_index]->name;
        }
    }
}

static const char *find_comment(const file *file, const int32_t *path, size_t path_length) {
    const Google__Protobuf__SourceCodeInfo *source = file->proto->source_code_info;
    for (size_t i = 0; source && i < source->n_location; i++) {
        const source_location *location = source->location[i];
        if (location->n_path == path_length &&
            memcmp(location->path, path, path_length * sizeof *path) == 0) {
            return format("%s%s", location->leading_comments ? location->leading_comments : "",
                          location->trailing_comments ? location->trailing_comments : "");
        }
    }
    return "";
}

static void add_service(const model *model, file *file, size_t index) {
    const service_proto *proto = file->proto->service[index];
    const int32_t path[] = {FILE_SERVICE_NUMBER, (int32_t)index};
    service *added = &file->services[index];
    added->name = proto->name;
    added->full_name = qualify(file->proto->package, proto->name);
    added->comment = find_comment(file, path, COUNT_OF(path));
    added->method_count = proto->n_method;
    added->methods = allocate(proto->n_method, sizeof *added->methods);
    for (size_t i = 0; i < proto->n_method; i++) {
        const int32_t method_path[] = {path[0], path[1], SERVICE_METHOD_NUMBER, (int32_t)i};
        added->methods[i] = (method){
            .proto = proto->method[i],
            .wire_name = format("%s/%s", added->full_name, proto->method[i]->name),
            .comment = find_comment(file, method_path, COUNT_OF(method_path)),
            .request = find_type(model, proto->method[i]->input_type),
            .reply = find_type(model, proto->method[i]->output_type),
        };
    }
}

static void add_visible(file *importer, const file *imported) {
    if (!table_get(&importer->visible, imported->name)) {
        table_put(&importer->visible, imported->name, imported);
        for (size_t i = 0; i < imported->import_count; i++) {
            add_visible(importer, imported->imports[i]);
        }
    }
}

static void add_imports(const model *model, file *file) {
    file->import_count = file->proto->n_dependency;
    file->imports = allocate(file->import_count, sizeof *file->imports);
    for (size_t i = 0; i < file->import_count; i++) {
        file->imports[i] = table_get(&model->files_by_name, file->proto->dependency[i]);
    }
    add_visible(file, file);
}

static void read_file_options(file *file) {
    const file_proto *proto = file->proto;
    const ProtobufCFileOptions *options =
        read_protobuf_c_options(proto->options, &protobuf_cfile_options__descriptor);
    const char *package = proto->package ? proto->package : "";
    file->c_package = options && options->c_package ? options->c_package : package;
    file->const_strings = options && options->const_strings;
    file->is_proto3 = proto->syntax && strcmp(proto->syntax, "proto3") == 0;
}

static void add_file(model *model, file *file, file_proto *proto) {
    file->proto = proto;
    file->name = proto->name;
    table_put(&model->files_by_name, file->name, file);
    read_file_options(file);
    add_imports(model, file);

    builder builder = {model, file, &file->types};
    add_messages(&builder, NULL, proto->message_type, proto->n_message_type);
    add_enums(&builder, NULL, proto->enum_type, proto->n_enum_type);
    for (type *type = file->types; type; type = type->next) {
        if (type->message) {
            add_fields(model, type);
        }
    }

    file->service_count = proto->n_service;
    file->services = allocate(proto->n_service, sizeof *file->services);
    for (size_t i = 0; i < proto->n_service; i++) {
        add_service(model, file, i);
    }
}

model *build_model(const generator_request *request) {
    model *result = allocate(1, sizeof *result);
    result->file_count = request->n_proto_file;
    result->files = allocate(result->file_count, sizeof *result->files);
    for (size_t i = 0; i < result->file_count; i++) {
        add_file(result, &result->files[i], request->proto_file[i]);
    }
    return result;
}

bool is_repeated(const field *field) {
    return field->proto->label == FIELD_LABEL(REPEATED);
}

bool has_presence(const field *field, const file *file) {
    return field->oneof || field->proto->proto3_optional ||
           (!file->is_proto3 && field->proto->label == FIELD_LABEL(OPTIONAL) &&
            !field->is_in_map_entry);
}

bool has_presence_flag(const field *field, const file *file) {
    bool is_pointer = field->is_text || field->proto->type == FIELD_TYPE(MESSAGE);
    return has_presence(field, file) && !field->oneof && !is_pointer;
}
