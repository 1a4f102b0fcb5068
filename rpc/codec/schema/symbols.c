/* Listing the symbols of a schema's files, and linking them to each other. Nothing is trusted. */
#include <stdlib.h>

#include "rpc/base/status.h"
#include "rpc/codec/path.h"
#include "rpc/codec/schema/schema.h"

#define MAX_SYMBOLS 100000
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

void *hy_schema_allocate(schema_builder *builder, size_t count, size_t item_bytes) {
    void *memory = hy_arena_allocate_zeroed(&builder->schema->arena, count, item_bytes);
    if (!memory) {
        hy_status_out_of_memory(builder->status);
    }
    return memory;
}

char *hy_schema_join(schema_builder *builder, const char *first, const char *second,
                     const char *third) {
    char *joined =
        hy_schema_allocate(builder, strlen(first) + strlen(second) + strlen(third) + 1, 1);
    if (joined) {
        stpcpy(stpcpy(stpcpy(joined, first), second), third);
    }
    return joined;
}

bool hy_schema_invalid(schema_builder *builder, const char *name, const char *reason) {
    return hydra_status_set(builder->status, HYDRA_INVALID_ARGUMENT,
                            "the definition of %s is invalid: %s",
                            hy_excerpt(hy_slice_of_text(name)).text, reason);
}

/* ---- Listing ---- */

static bool check_name(schema_builder *builder, const char *owner, const char *name) {
    return (name && name[0] && name[strspn(name, NAME_CHARACTERS)] == '\0') ||
           hy_schema_invalid(builder, owner, "a name in it is not an identifier");
}

/* `place` has all but the name. */
static const symbol *add_symbol(schema_builder *builder, symbol place, const char *name) {
    const char *package = place.file->package ? place.file->package : "";
    const char *scope = place.parent ? place.parent->name : package;
    if (!check_name(builder, place.parent ? scope : place.file->name, name)) {
        return NULL;
    }
    if (builder->symbols.size / sizeof(symbol *) == MAX_SYMBOLS ||
        strlen(scope) + strlen(name) >= MAX_NAME_BYTES) {
        hydra_status_set(builder->status, HYDRA_RESOURCE_EXHAUSTED,
                         "%s: a schema may have at most %d symbols, with names of at most %d bytes",
                         hy_excerpt(hy_slice_of_text(place.file->name)).text, MAX_SYMBOLS,
                         MAX_NAME_BYTES);
        return NULL;
    }
    place.name = hy_schema_join(builder, scope, scope[0] ? "." : "", name);
    symbol *added = place.name ? hy_schema_allocate(builder, 1, sizeof *added) : NULL;
    if (!added || !hy_buffer_append(&builder->symbols, &added, sizeof added)) {
        hy_status_out_of_memory(builder->status);
        return NULL;
    }
    *added = place;
    return added;
}

static symbol place_in(const file_proto *file, const symbol *parent, symbol_kind kind, size_t index,
                       const void *proto) {
    return (symbol){
        .kind = kind, .file = file, .parent = parent, .index = index, .proto.any = proto};
}

static bool add_enums(schema_builder *builder, const file_proto *file, const symbol *parent,
                      enum_proto *const *enums, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const symbol *added =
            add_symbol(builder, place_in(file, parent, SYMBOL_ENUM, i, enums[i]), enums[i]->name);
        if (!added) {
            return false;
        }
        if (enums[i]->n_value == 0) {
            return hy_schema_invalid(builder, added->name, "it has no values");
        }
        for (size_t value = 0; value < enums[i]->n_value; value++) {
            if (!check_name(builder, added->name, enums[i]->value[value]->name)) {
                return false;
            }
        }
    }
    return true;
}

static bool add_extensions(schema_builder *builder, const file_proto *file, const symbol *parent,
                           field_proto *const *fields, size_t count) {
    for (size_t i = 0; i < count; i++) {
        symbol place = place_in(file, parent, SYMBOL_EXTENSION, i, fields[i]);
        if (!add_symbol(builder, place, fields[i]->name)) {
            return false;
        }
    }
    return true;
}

static bool check_members(schema_builder *builder, const symbol *owner) {
    const message_proto *message = owner->proto.message;
    bool good = true;
    for (size_t i = 0; good && i < message->n_field; i++) {
        good = check_name(builder, owner->name, message->field[i]->name);
    }
    for (size_t i = 0; good && i < message->n_oneof_decl; i++) {
        good = check_name(builder, owner->name, message->oneof_decl[i]->name);
    }
    return good;
}

static bool add_messages(schema_builder *builder, const file_proto *file, const symbol *parent,
                         message_proto *const *messages, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const message_proto *message = messages[i];
        symbol place = place_in(file, parent, SYMBOL_MESSAGE, i, message);
        place.type = hy_schema_allocate(builder, 1, sizeof *place.type);
        const symbol *added = place.type ? add_symbol(builder, place, message->name) : NULL;
        if (!added || !check_members(builder, added) ||
            !add_messages(builder, file, added, message->nested_type, message->n_nested_type) ||
            !add_enums(builder, file, added, message->enum_type, message->n_enum_type) ||
            !add_extensions(builder, file, added, message->extension, message->n_extension)) {
            return false;
        }
    }
    return true;
}

static bool add_services(schema_builder *builder, const file_proto *file) {
    for (size_t i = 0; i < file->n_service; i++) {
        const service_proto *service = file->service[i];
        symbol place = place_in(file, NULL, SYMBOL_SERVICE, i, service);
        place.methods = hy_schema_allocate(builder, service->n_method, sizeof *place.methods);
        const symbol *added = place.methods ? add_symbol(builder, place, service->name) : NULL;
        if (!added) {
            return false;
        }
        for (size_t index = 0; index < service->n_method; index++) {
            const method_proto *method = service->method[index];
            place = place_in(file, added, SYMBOL_METHOD, index, method);
            if (!add_symbol(builder, place, method->name)) {
                return false;
            }
        }
    }
    return true;
}

bool hy_schema_add_file(schema_builder *builder, file_proto *file) {
    if (file->package && file->package[strspn(file->package, NAME_CHARACTERS ".")] != '\0') {
        return hy_schema_invalid(builder, file->name, "its package is not a dotted name");
    }
    hy_comments_sort(file);
    return add_messages(builder, file, NULL, file->message_type, file->n_message_type) &&
           add_enums(builder, file, NULL, file->enum_type, file->n_enum_type) &&
           add_extensions(builder, file, NULL, file->extension, file->n_extension) &&
           add_services(builder, file);
}

static int compare_symbols(const void *left, const void *right) {
    return strcmp((*(symbol *const *)left)->name, (*(symbol *const *)right)->name);
}

bool hy_schema_sort_symbols(schema_builder *builder) {
    size_t count = builder->symbols.size / sizeof(symbol *);
    symbol **symbols = hy_schema_allocate(builder, count, sizeof *symbols);
    if (!symbols) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        symbols[i] = ((symbol **)builder->symbols.data)[i];
    }
    qsort(symbols, count, sizeof *symbols, compare_symbols);
    for (size_t i = 1; i < count; i++) {
        if (compare_symbols(&symbols[i - 1], &symbols[i]) == 0) {
            return hy_schema_invalid(builder, symbols[i]->name, "it is defined twice");
        }
    }
    builder->schema->symbols = symbols;
    builder->schema->symbol_count = count;
    return true;
}

/* ---- Linking ---- */

symbol *hy_schema_resolve(schema_builder *builder, const symbol *user, const char *reference,
                          symbol_kind kind) {
    if (!reference || reference[0] != '.') {
        hy_schema_invalid(builder, user->name, "it refers to a type without its full name");
        return NULL;
    }
    slice name = hy_slice_of_text(reference + 1);
    symbol *found = hy_schema_find(builder->schema, name);
    if (!found || found->kind != kind) {
        hydra_status_set(builder->status, HYDRA_NOT_FOUND,
                         "%s uses the %s %s, which none of the files defines", user->name,
                         kind == SYMBOL_ENUM ? "enum" : "message", hy_excerpt(name).text);
        return NULL;
    }
    return found;
}

static bool link_method(schema_builder *builder, const symbol *method) {
    const method_proto *proto = method->proto.method;
    const symbol *request = hy_schema_resolve(builder, method, proto->input_type, SYMBOL_MESSAGE);
    const symbol *reply =
        request ? hy_schema_resolve(builder, method, proto->output_type, SYMBOL_MESSAGE) : NULL;
    const char *name =
        reply ? hy_schema_join(builder, method->parent->name, "/", proto->name) : NULL;
    if (name) {
        method->parent->methods[method->index] = (hydra_schema_method){
            .name = name,
            .request_type = request->name,
            .reply_type = reply->name,
            .streams_requests = proto->client_streaming,
            .streams_replies = proto->server_streaming,
        };
    }
    return name != NULL;
}

static bool link_extension(schema_builder *builder, symbol *extension) {
    symbol *extended =
        hy_schema_resolve(builder, extension, extension->proto.extension->extendee, SYMBOL_MESSAGE);
    if (extended) {
        extension->next_extension = extended->next_extension;
        extended->next_extension = extension;
    }
    return extended != NULL;
}

bool hy_schema_link(schema_builder *builder) {
    symbol **symbols = builder->schema->symbols;
    size_t count = builder->schema->symbol_count;
    bool good = true;
    for (size_t i = 0; good && i < count; i++) {
        if (symbols[i]->kind == SYMBOL_METHOD) {
            good = link_method(builder, symbols[i]);
        } else if (symbols[i]->kind == SYMBOL_EXTENSION) {
            good = link_extension(builder, symbols[i]);
        }
    }
    for (size_t i = 0; good && i < count; i++) {
        good = symbols[i]->kind != SYMBOL_MESSAGE || hy_schema_build_type(builder, symbols[i]);
    }
    return good;
}
