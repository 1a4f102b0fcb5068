/*
 * Recognising the types that have a JSON form of their own. A schema from a peer may use their
 * names for other things, so the fields must match too.
 */
#include "rpc/codec/field.h"
#include "rpc/codec/schema/schema.h"

#define PACKAGE "google.protobuf."
#define MOST_FIELDS 6

#define TYPE(name) PROTOBUF_C_TYPE_##name

typedef struct shape {
    const char *name;
    well_known kind;
    bool repeated;
    unsigned field_count;
    ProtobufCType types[MOST_FIELDS]; /* of fields 1, 2 and so on; a STRING is UTF-8 bytes */
} shape;

static const shape shapes[] = {
    {"Any", WELL_KNOWN_ANY, false, 2, {TYPE(STRING), TYPE(BYTES)}},
    {"Duration", WELL_KNOWN_DURATION, false, 2, {TYPE(INT64), TYPE(INT32)}},
    {"Timestamp", WELL_KNOWN_TIMESTAMP, false, 2, {TYPE(INT64), TYPE(INT32)}},
    {"FieldMask", WELL_KNOWN_FIELD_MASK, true, 1, {TYPE(STRING)}},
    {"Value",
     WELL_KNOWN_VALUE,
     false,
     6,
     {TYPE(ENUM), TYPE(DOUBLE), TYPE(STRING), TYPE(BOOL), TYPE(MESSAGE), TYPE(MESSAGE)}},
    {"Struct", WELL_KNOWN_WRAPPER, true, 1, {TYPE(MESSAGE)}},
    {"ListValue", WELL_KNOWN_WRAPPER, true, 1, {TYPE(MESSAGE)}},
    {"DoubleValue", WELL_KNOWN_WRAPPER, false, 1, {TYPE(DOUBLE)}},
    {"FloatValue", WELL_KNOWN_WRAPPER, false, 1, {TYPE(FLOAT)}},
    {"Int64Value", WELL_KNOWN_WRAPPER, false, 1, {TYPE(INT64)}},
    {"UInt64Value", WELL_KNOWN_WRAPPER, false, 1, {TYPE(UINT64)}},
    {"Int32Value", WELL_KNOWN_WRAPPER, false, 1, {TYPE(INT32)}},
    {"UInt32Value", WELL_KNOWN_WRAPPER, false, 1, {TYPE(UINT32)}},
    {"BoolValue", WELL_KNOWN_WRAPPER, false, 1, {TYPE(BOOL)}},
    {"StringValue", WELL_KNOWN_WRAPPER, false, 1, {TYPE(STRING)}},
    {"BytesValue", WELL_KNOWN_WRAPPER, false, 1, {TYPE(BYTES)}},
};

static bool has_shape(const ProtobufCMessageDescriptor *type, const shape *shape) {
    if (type->n_fields != shape->field_count) {
        return false;
    }
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        ProtobufCType declared = field->flags & HYDRA_FIELD_FLAG_UTF8 ? TYPE(STRING) : field->type;
        if (field->id != i + 1 || declared != shape->types[i] ||
            (field->label == PROTOBUF_C_LABEL_REPEATED) != shape->repeated ||
            hy_field_in_oneof(field) != (shape->kind == WELL_KNOWN_VALUE)) {
            return false;
        }
    }
    return true;
}

well_known hy_well_known_of(const ProtobufCMessageDescriptor *type) {
    if (strncmp(type->name, PACKAGE, strlen(PACKAGE)) != 0) {
        return WELL_KNOWN_NONE;
    }
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(type->name + strlen(PACKAGE), shapes[i].name) == 0 &&
            has_shape(type, &shapes[i])) {
            return shapes[i].kind;
        }
    }
    return WELL_KNOWN_NONE;
}
