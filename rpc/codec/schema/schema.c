/* Making a schema from encoded files, and looking things up in it. */
#include "rpc/codec/schema/schema.h"

#include <stdlib.h>

#include "google/protobuf/any.pb-c.h"
#include "google/protobuf/duration.pb-c.h"
#include "google/protobuf/empty.pb-c.h"
#include "google/protobuf/field_mask.pb-c.h"
#include "google/protobuf/struct.pb-c.h"
#include "google/protobuf/timestamp.pb-c.h"
#include "google/protobuf/wrappers.pb-c.h"
#include "rpc/base/status.h"
#include "rpc/codec/decoder.h"
#include "rpc/codec/file_list.h"

#define MAX_FILES 4096
#define MAX_SCHEMA_BYTES (32 * 1024 * 1024)

static const hydra_proto_file *const standard_files[] = {
    &google_protobuf_any_proto,      &google_protobuf_duration_proto,
    &google_protobuf_empty_proto,    &google_protobuf_field_mask_proto,
    &google_protobuf_struct_proto,   &google_protobuf_timestamp_proto,
    &google_protobuf_wrappers_proto,
};

#define STANDARD_FILE_COUNT (sizeof standard_files / sizeof *standard_files)

typedef struct file_reader {
    schema_builder *builder;
    decoder decoder; /* one for all files, so that they share its budget */
    const char **names;
    size_t name_count;
} file_reader;

static bool has_read(const file_reader *reader, const char *name) {
    for (size_t i = 0; i < reader->name_count; i++) {
        if (strcmp(reader->names[i], name) == 0) {
            return true;
        }
    }
    return false;
}

static bool read_file(file_reader *reader, slice bytes) {
    field_path path = {.name = "file", .position = reader->name_count + 1};
    file_proto *file = (file_proto *)hy_decoder_read(
        &reader->decoder, &google__protobuf__file_descriptor_proto__descriptor, bytes, &path);
    if (!file) {
        return false;
    }
    if (!file->name || strlen(file->name) > MAX_NAME_BYTES) {
        return hy_decoder_fail(&reader->decoder, &path, HYDRA_INVALID_ARGUMENT,
                               "a file needs a name of at most %d bytes", MAX_NAME_BYTES);
    }
    if (has_read(reader, file->name)) {
        return true;
    }
    reader->names[reader->name_count++] = file->name;
    return hy_schema_add_file(reader->builder, file);
}

static bool read_files(schema_builder *builder, const ProtobufCBinaryData *files, size_t count) {
    static const decode_limits limits = {DEFAULT_MAX_NESTING, DEFAULT_MAX_DECODED_BYTES};
    file_reader reader = {
        .builder = builder,
        .decoder = hy_decoder_start(&limits, &builder->schema->arena, builder->status),
        .names = hy_schema_allocate(builder, count + STANDARD_FILE_COUNT, sizeof *reader.names),
    };
    bool good = reader.names != NULL;
    for (size_t i = 0; good && i < count; i++) {
        good = read_file(&reader, (slice){files[i].data, files[i].len});
    }
    for (size_t i = 0; good && i < STANDARD_FILE_COUNT; i++) {
        const hydra_proto_file *file = standard_files[i];
        good = has_read(&reader, file->name) ||
               read_file(&reader, (slice){file->descriptor, file->descriptor_size});
    }
    return good;
}

static bool check_size(const ProtobufCBinaryData *files, size_t count, hydra_status *status) {
    size_t bytes_left = MAX_SCHEMA_BYTES;
    for (size_t i = 0; i < count; i++) {
        if (i == MAX_FILES || files[i].len > bytes_left) {
            return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                    "a schema may have at most %d files and %d bytes", MAX_FILES,
                                    MAX_SCHEMA_BYTES);
        }
        bytes_left -= files[i].len;
    }
    return true;
}

hydra_schema *hydra_schema_parse(const ProtobufCBinaryData *files, size_t count,
                                 hydra_status *status) {
    if (!check_size(files, count, status)) {
        return NULL;
    }
    hydra_schema *schema = calloc(1, sizeof *schema);
    if (!schema) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    hy_arena_init(&schema->arena, NULL, 0);
    schema_builder builder = {.schema = schema, .status = status};
    bool built = read_files(&builder, files, count) && hy_schema_sort_symbols(&builder) &&
                 hy_schema_link(&builder);
    hy_buffer_free(&builder.symbols);
    if (!built) {
        hydra_schema_destroy(schema);
        return NULL;
    }
    return schema;
}

hydra_schema *hydra_schema_create(const hydra_proto_file *const *files, size_t count,
                                  hydra_status *status) {
    file_list list = {0};
    bool listed = true;
    for (size_t i = 0; listed && i < count; i++) {
        listed = hy_file_list_add(&list, files[i]);
    }
    ProtobufCBinaryData *encoded = listed ? calloc(list.count + 1, sizeof *encoded) : NULL;
    hydra_schema *schema = NULL;
    if (encoded) {
        for (size_t i = 0; i < list.count; i++) {
            encoded[i].data = (uint8_t *)list.files[i]->descriptor;
            encoded[i].len = list.files[i]->descriptor_size;
        }
        schema = hydra_schema_parse(encoded, list.count, status);
    } else {
        hy_status_out_of_memory(status);
    }
    free(encoded);
    hy_file_list_free(&list);
    return schema;
}

void hydra_schema_destroy(hydra_schema *schema) {
    if (schema) {
        hy_arena_reset(&schema->arena);
        free(schema);
    }
}

/* ---- Looking up ---- */

static int compare_with_symbol(const void *name, const void *element) {
    return hy_slice_compare(*(const slice *)name, (*(symbol *const *)element)->name);
}

symbol *hy_schema_find(const hydra_schema *schema, slice name) {
    symbol **found =
        bsearch(&name, schema->symbols, schema->symbol_count, sizeof *found, compare_with_symbol);
    return found ? *found : NULL;
}

const symbol *hy_schema_find_loosely(const hydra_schema *schema, const char *name) {
    char dotted[MAX_NAME_BYTES + 1];
    name += name[0] == '.' || name[0] == '/';
    size_t size = strlen(name);
    if (size >= sizeof dotted) {
        return NULL;
    }
    memcpy(dotted, name, size + 1);
    char *slash = strchr(dotted, '/');
    if (slash) {
        *slash = '.';
    }
    return hy_schema_find(schema, hy_slice_of_text(dotted));
}

const message_type *hy_schema_find_type(const hydra_schema *schema, slice name) {
    const symbol *found = hy_schema_find(schema, name);
    return found ? found->type : NULL;
}

static int compare_with_field_name(const void *name, const void *element) {
    return hy_slice_compare(*(const slice *)name, ((const field_name *)element)->name);
}

const field_name *hy_message_type_find_field(const message_type *type, slice name) {
    size_t count = 2 * (size_t)type->descriptor.n_fields;
    const field_name *found =
        bsearch(&name, type->names, count, sizeof *found, compare_with_field_name);
    while (found && found > type->names && hy_slice_compare(name, found[-1].name) == 0) {
        found--;
    }
    return found;
}

const hydra_schema_method *hydra_schema_find_method(const hydra_schema *schema, const char *name) {
    const symbol *found = hy_schema_find_loosely(schema, name);
    return found && found->kind == SYMBOL_METHOD ? &found->parent->methods[found->index] : NULL;
}

const hydra_schema_method *hydra_schema_method_at(const hydra_schema *schema, const char *service,
                                                  size_t index) {
    const symbol *found = hy_schema_find_loosely(schema, service);
    bool exists = found && found->kind == SYMBOL_SERVICE && index < found->proto.service->n_method;
    return exists ? &found->methods[index] : NULL;
}
