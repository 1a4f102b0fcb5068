/* Searching the wire form of a FileDescriptorProto. The numbers are descriptor.proto's. */
#include "rpc/reflection/search.h"

#include "rpc/codec/text.h"
#include "rpc/codec/wire.h"

enum {
    ANY_NAME = 1
};
enum {
    FILE_PACKAGE = 2,
    FILE_MESSAGE = 4,
    FILE_ENUM,
    FILE_SERVICE,
    FILE_EXTENSION
};
enum {
    MESSAGE_FIELD = 2,
    MESSAGE_NESTED,
    MESSAGE_ENUM,
    MESSAGE_EXTENSION = 6,
    MESSAGE_ONEOF = 8
};
enum {
    FIELD_EXTENDEE = 2,
    FIELD_NUMBER
};
enum {
    ENUM_VALUE = 2
};
enum {
    SERVICE_METHOD = 2
};

#define MOST_CHILD_KINDS 5

/* Which fields of a kind of definition hold further named definitions. A zero ends the list. */
typedef struct scope {
    struct {
        uint32_t number;
        const struct scope *scope;
    } children[MOST_CHILD_KINDS + 1];
} scope;

static const scope leaf_scope = {{{0}}};
static const scope enum_scope = {{{ENUM_VALUE, &leaf_scope}}};
static const scope service_scope = {{{SERVICE_METHOD, &leaf_scope}}};
static const scope message_scope = {{
    {MESSAGE_NESTED, &message_scope},
    {MESSAGE_ENUM, &enum_scope},
    {MESSAGE_FIELD, &leaf_scope},
    {MESSAGE_EXTENSION, &leaf_scope},
    {MESSAGE_ONEOF, &leaf_scope},
}};
static const scope file_scope = {{
    {FILE_SERVICE, &service_scope},
    {FILE_MESSAGE, &message_scope},
    {FILE_ENUM, &enum_scope},
    {FILE_EXTENSION, &leaf_scope},
}};

/* What follows `prefix` in a dotted name: "" if that is all of it, or NULL if it is no prefix. */
static const char *after_prefix(const char *name, slice prefix) {
    if (strnlen(name, prefix.size) < prefix.size || memcmp(name, prefix.data, prefix.size) != 0) {
        return NULL;
    }
    const char *rest = name + prefix.size;
    if (rest[0] == '.' && rest[1] != '\0') {
        return rest + 1;
    }
    return rest[0] == '\0' ? rest : NULL;
}

static bool scope_defines(const scope *scope, slice definition, const char *name) {
    for (size_t i = 0; scope->children[i].number != 0; i++) {
        wire_reader reader = hy_wire_reader(definition);
        slice child;
        while (hy_wire_next_delimited(&reader, scope->children[i].number, &child)) {
            const char *rest = after_prefix(name, hy_wire_find_delimited(child, ANY_NAME));
            if (rest && (!*rest || scope_defines(scope->children[i].scope, child, rest))) {
                return true;
            }
        }
    }
    return false;
}

bool hy_file_defines(const hydra_proto_file *file, const char *symbol) {
    slice definition = {file->descriptor, file->descriptor_size};
    slice package = hy_wire_find_delimited(definition, FILE_PACKAGE);
    const char *name = package.size ? after_prefix(symbol, package) : symbol;
    return name && scope_defines(&file_scope, definition, name);
}

static bool add_if_extends(slice field, const char *type, buffer *numbers) {
    slice extendee = hy_wire_find_delimited(field, FIELD_EXTENDEE); /* a dot and a full name */
    wire_reader reader = hy_wire_reader(field);
    uint64_t number;
    if (extendee.size == 0 ||
        hy_slice_compare((slice){extendee.data + 1, extendee.size - 1}, type) ||
        !hy_wire_seek(&reader, FIELD_NUMBER, WIRE_VARINT) ||
        !hy_wire_read_varint(&reader, &number)) {
        return true;
    }
    return hy_buffer_append(numbers, &(int32_t){(int32_t)number}, sizeof(int32_t));
}

static bool list_extensions(slice definition, bool is_file, const char *type, buffer *numbers) {
    slice child;
    wire_reader reader = hy_wire_reader(definition);
    while (hy_wire_next_delimited(&reader, is_file ? FILE_EXTENSION : MESSAGE_EXTENSION, &child)) {
        if (!add_if_extends(child, type, numbers)) {
            return false;
        }
    }
    reader = hy_wire_reader(definition);
    while (hy_wire_next_delimited(&reader, is_file ? FILE_MESSAGE : MESSAGE_NESTED, &child)) {
        if (!list_extensions(child, false, type, numbers)) {
            return false;
        }
    }
    return true;
}

bool hy_file_list_extensions(const hydra_proto_file *file, const char *type, buffer *numbers) {
    return list_extensions((slice){file->descriptor, file->descriptor_size}, true, type, numbers);
}
