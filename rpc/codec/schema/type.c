/* Turning a message's definition into a descriptor and a struct layout that the codec can use. */
#include <stdlib.h>

#include "rpc/base/utf8.h"
#include "rpc/codec/field.h"
#include "rpc/codec/schema/schema.h"

/* A count or a presence flag takes one such slot, and a oneof's widest value takes two. */
#define SLOT_BYTES sizeof(uint64_t)

typedef struct member {
    const field_proto *proto;
    const symbol *owner; /* the message, or for an extension its own symbol */
} member;

static const ProtobufCType codec_types[] = {
    [PROTO_TYPE(DOUBLE)] = PROTOBUF_C_TYPE_DOUBLE,
    [PROTO_TYPE(FLOAT)] = PROTOBUF_C_TYPE_FLOAT,
    [PROTO_TYPE(INT64)] = PROTOBUF_C_TYPE_INT64,
    [PROTO_TYPE(UINT64)] = PROTOBUF_C_TYPE_UINT64,
    [PROTO_TYPE(INT32)] = PROTOBUF_C_TYPE_INT32,
    [PROTO_TYPE(FIXED64)] = PROTOBUF_C_TYPE_FIXED64,
    [PROTO_TYPE(FIXED32)] = PROTOBUF_C_TYPE_FIXED32,
    [PROTO_TYPE(BOOL)] = PROTOBUF_C_TYPE_BOOL,
    [PROTO_TYPE(STRING)] = PROTOBUF_C_TYPE_BYTES,
    [PROTO_TYPE(GROUP)] = PROTOBUF_C_TYPE_MESSAGE,
    [PROTO_TYPE(MESSAGE)] = PROTOBUF_C_TYPE_MESSAGE,
    [PROTO_TYPE(BYTES)] = PROTOBUF_C_TYPE_BYTES,
    [PROTO_TYPE(UINT32)] = PROTOBUF_C_TYPE_UINT32,
    [PROTO_TYPE(ENUM)] = PROTOBUF_C_TYPE_ENUM,
    [PROTO_TYPE(SFIXED32)] = PROTOBUF_C_TYPE_SFIXED32,
    [PROTO_TYPE(SFIXED64)] = PROTOBUF_C_TYPE_SFIXED64,
    [PROTO_TYPE(SINT32)] = PROTOBUF_C_TYPE_SINT32,
    [PROTO_TYPE(SINT64)] = PROTOBUF_C_TYPE_SINT64,
};

static bool is_extension(const member *member) {
    return member->owner->kind == SYMBOL_EXTENSION;
}

/* ---- Checks ---- */

static const char *fault_in_field(const member *member) {
    const field_proto *field = member->proto;
    if (field->number < 1 || (uint32_t)field->number > WIRE_LARGEST_FIELD_NUMBER) {
        return "a field's number is out of range";
    }
    if (!field->has_type || field->type < PROTO_TYPE(DOUBLE) || field->type > PROTO_TYPE(SINT64)) {
        return "a field's type is unknown";
    }
    if (field->json_name && !hy_utf8_is_valid(hy_slice_of_text(field->json_name))) {
        return "a field's JSON name is not UTF-8";
    }
    if (field->label < PROTO_LABEL(OPTIONAL) || field->label > PROTO_LABEL(REPEATED)) {
        return "a field's label is unknown";
    }
    if (field->label == PROTO_LABEL(REQUIRED) &&
        (is_extension(member) || hy_file_is_proto3(member->owner->file))) {
        return "only a proto2 message can have a required field";
    }
    if (field->has_oneof_index &&
        (is_extension(member) || field->label != PROTO_LABEL(OPTIONAL) ||
         (size_t)field->oneof_index >= member->owner->proto.message->n_oneof_decl)) {
        return "a field is in a oneof that cannot hold it";
    }
    return NULL;
}

static bool is_entry_field(const field_proto *field, int32_t number) {
    return field->number == number && field->label == PROTO_LABEL(OPTIONAL) &&
           !field->has_oneof_index && field->type != PROTO_TYPE(GROUP);
}

static bool is_sound_map_entry(const symbol *entry) {
    const message_proto *proto = entry->proto.message;
    if (proto->n_field != 2 || entry->next_extension || !is_entry_field(proto->field[0], 1) ||
        !is_entry_field(proto->field[1], 2)) {
        return false;
    }
    switch (proto->field[0]->type) {
    case PROTO_TYPE(DOUBLE):
    case PROTO_TYPE(FLOAT):
    case PROTO_TYPE(MESSAGE):
    case PROTO_TYPE(BYTES):
    case PROTO_TYPE(ENUM):
        return false;
    default:
        return true;
    }
}

/* ---- Members ---- */

static int compare_members(const void *left_member, const void *right_member) {
    const member *left = left_member;
    const member *right = right_member;
    if (left->proto->number != right->proto->number) {
        return left->proto->number < right->proto->number ? -1 : 1;
    }
    return is_extension(left) - is_extension(right);
}

/* The message's fields and extensions, sorted by number. */
static member *list_members(schema_builder *builder, const symbol *message, size_t *count) {
    const message_proto *proto = message->proto.message;
    *count = proto->n_field;
    for (const symbol *next = message->next_extension; next; next = next->next_extension) {
        ++*count;
    }
    member *members = hy_schema_allocate(builder, *count, sizeof *members);
    if (!members) {
        return NULL;
    }
    size_t listed = 0;
    for (; listed < proto->n_field; listed++) {
        members[listed] = (member){proto->field[listed], message};
    }
    for (const symbol *next = message->next_extension; next; next = next->next_extension) {
        members[listed++] = (member){next->proto.extension, next};
    }
    qsort(members, *count, sizeof *members, compare_members);
    return members;
}

static const char *json_name_of(schema_builder *builder, const member *member) {
    if (is_extension(member)) {
        return hy_schema_join(builder, "[", member->owner->name, "]");
    }
    if (member->proto->json_name) {
        return member->proto->json_name;
    }
    const char *name = member->proto->name;
    char *camel = hy_schema_allocate(builder, strlen(name) + 1, 1);
    for (size_t from = 0, to = 0; camel && name[from]; from++) {
        bool raised = from > 0 && name[from - 1] == '_' && name[from] >= 'a' && name[from] <= 'z';
        if (name[from] != '_') {
            camel[to++] = (char)(raised ? name[from] - 'a' + 'A' : name[from]);
        }
    }
    return camel;
}

static ProtobufCLabel label_of(const member *member) {
    const field_proto *proto = member->proto;
    if (proto->label == PROTO_LABEL(REPEATED)) {
        return PROTOBUF_C_LABEL_REPEATED;
    }
    if (proto->label == PROTO_LABEL(REQUIRED)) {
        return PROTOBUF_C_LABEL_REQUIRED;
    }
    bool has_presence = is_extension(member) || !hy_file_is_proto3(member->owner->file) ||
                        proto->has_oneof_index || proto->type == PROTO_TYPE(MESSAGE) ||
                        hy_message_is_map_entry(member->owner->proto.message);
    return has_presence ? PROTOBUF_C_LABEL_OPTIONAL : PROTOBUF_C_LABEL_NONE;
}

static uint32_t flags_of(const member *member) {
    const field_proto *proto = member->proto;
    bool packed = proto->options && proto->options->has_packed
                      ? proto->options->packed
                      : hy_file_is_proto3(member->owner->file);
    return (packed ? PROTOBUF_C_FIELD_FLAG_PACKED : 0) |
           (proto->has_oneof_index ? PROTOBUF_C_FIELD_FLAG_ONEOF : 0) |
           (proto->type == PROTO_TYPE(STRING) ? HYDRA_FIELD_FLAG_UTF8 : 0);
}

static bool link_field(schema_builder *builder, const member *member,
                       ProtobufCFieldDescriptor *field) {
    if (field->type != PROTOBUF_C_TYPE_ENUM && field->type != PROTOBUF_C_TYPE_MESSAGE) {
        return true;
    }
    symbol_kind kind = field->type == PROTOBUF_C_TYPE_ENUM ? SYMBOL_ENUM : SYMBOL_MESSAGE;
    const symbol *target =
        hy_schema_resolve(builder, member->owner, member->proto->type_name, kind);
    if (!target) {
        return false;
    }
    field->descriptor = kind == SYMBOL_ENUM ? (const void *)target : &target->type->descriptor;
    if (kind == SYMBOL_MESSAGE && field->label == PROTOBUF_C_LABEL_REPEATED &&
        hy_message_is_map_entry(target->proto.message)) {
        field->flags |= HYDRA_FIELD_FLAG_MAP;
    }
    return true;
}

/* ---- Layout: the base, then each oneof's case and value, then the other fields ---- */

static size_t oneof_offset(size_t index) {
    return hy_arena_round(sizeof(ProtobufCMessage)) +
           index * (SLOT_BYTES + sizeof(ProtobufCBinaryData));
}

static void place_field(const member *member, ProtobufCFieldDescriptor *field, size_t *size_bytes) {
    if (member->proto->has_oneof_index) {
        field->quantifier_offset = oneof_offset((size_t)member->proto->oneof_index);
        field->offset = field->quantifier_offset + SLOT_BYTES;
        return;
    }
    bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
    if (repeated ||
        (field->label == PROTOBUF_C_LABEL_OPTIONAL && field->type != PROTOBUF_C_TYPE_MESSAGE)) {
        field->quantifier_offset = *size_bytes;
        *size_bytes += SLOT_BYTES;
    }
    field->offset = *size_bytes;
    *size_bytes += hy_arena_round(repeated ? sizeof(void *) : hy_type_size(field->type));
}

static bool add_field(schema_builder *builder, const member *member, message_type *type,
                      ProtobufCFieldDescriptor *fields) {
    const field_proto *proto = member->proto;
    size_t index = type->descriptor.n_fields;
    const char *fault = fault_in_field(member);
    if (fault) {
        return hy_schema_invalid(builder, member->owner->name, fault);
    }
    const char *json_name = json_name_of(builder, member);
    ProtobufCFieldDescriptor field = {
        .name = is_extension(member) ? json_name : proto->name,
        .id = (uint32_t)proto->number,
        .label = label_of(member),
        .type = codec_types[proto->type],
        .flags = flags_of(member),
    };
    if (!json_name || !link_field(builder, member, &field)) {
        return false;
    }
    if (index > 0 && fields[index - 1].id == field.id) {
        /* Unrelated files may extend one message with one number. */
        return is_extension(member) ||
               hy_schema_invalid(builder, member->owner->name, "two fields have one number");
    }
    if (proto->type == PROTO_TYPE(GROUP)) {
        return true; /* the codec keeps groups as unknown fields */
    }
    place_field(member, &field, &type->descriptor.sizeof_message);
    fields[index] = field;
    type->json_names[index] = json_name;
    type->names[2 * index] = (field_name){json_name, &fields[index]};
    type->names[2 * index + 1] = (field_name){field.name, &fields[index]};
    type->descriptor.n_fields++;
    return true;
}

/* Where one field's JSON name is another's own name, the JSON name comes first. */
static int compare_names(const void *left_name, const void *right_name) {
    const field_name *left = left_name;
    const field_name *right = right_name;
    int order = strcmp(left->name, right->name);
    return order ? order : (left->name == left->field->name) - (right->name == right->field->name);
}

bool hy_schema_build_type(schema_builder *builder, const symbol *message) {
    if (hy_message_is_map_entry(message->proto.message) && !is_sound_map_entry(message)) {
        return hy_schema_invalid(builder, message->name, "a map's entry needs a key and a value");
    }
    size_t count;
    message_type *type = message->type;
    member *members = list_members(builder, message, &count);
    ProtobufCFieldDescriptor *fields = hy_schema_allocate(builder, count, sizeof *fields);
    type->json_names = hy_schema_allocate(builder, count, sizeof *type->json_names);
    type->names = hy_schema_allocate(builder, 2 * count, sizeof *type->names);
    if (!members || !fields || !type->json_names || !type->names) {
        return false;
    }
    type->descriptor = (ProtobufCMessageDescriptor){
        .name = message->name,
        .sizeof_message = oneof_offset(message->proto.message->n_oneof_decl),
        .fields = fields,
    };
    for (size_t i = 0; i < count; i++) {
        if (!add_field(builder, &members[i], type, fields)) {
            return false;
        }
    }
    qsort(type->names, 2 * (size_t)type->descriptor.n_fields, sizeof *type->names, compare_names);
    type->well_known = hy_well_known_of(&type->descriptor);
    return true;
}
