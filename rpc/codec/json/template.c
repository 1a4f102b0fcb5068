/* A sample message of any type, whose JSON shows a person what can be filled in. */
#include "rpc/codec/json/conversion.h"

/* Types that refer to each other can unfold without bound. */
#define MAX_DEPTH 8
#define MAX_MESSAGES 1000

typedef struct ancestor {
    const struct ancestor *parent;
    const ProtobufCMessageDescriptor *type;
} ancestor;

typedef struct sampler {
    decoder *decoder;
    size_t messages_left;
} sampler;

static ProtobufCMessage *sample_message(sampler *sampler, const ProtobufCMessageDescriptor *type,
                                        const ancestor *parent);

static bool may_unfold(const sampler *sampler, const ProtobufCFieldDescriptor *field,
                       const ancestor *parent) {
    if (field->flags & HYDRA_FIELD_FLAG_MAP) {
        field = &((const ProtobufCMessageDescriptor *)field->descriptor)->fields[ENTRY_VALUE];
    }
    if (field->type != PROTOBUF_C_TYPE_MESSAGE) {
        return true;
    }
    for (size_t depth = 0; parent; parent = parent->parent) {
        if (parent->type == field->descriptor || ++depth == MAX_DEPTH) {
            return false;
        }
    }
    return sampler->messages_left > 0;
}

/* `value` starts zeroed, which is right for most types. */
static bool sample_value(sampler *sampler, const ProtobufCFieldDescriptor *field, void *value,
                         const ancestor *parent) {
    if (field->type == PROTOBUF_C_TYPE_ENUM) {
        *(int32_t *)value = hy_field_enum(field)->value[0]->number;
    } else if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        *(ProtobufCMessage **)value = sample_message(sampler, field->descriptor, parent);
        return *(ProtobufCMessage **)value != NULL;
    }
    return true;
}

static bool sample_field(sampler *sampler, ProtobufCMessage *message,
                         const ProtobufCFieldDescriptor *field, const ancestor *parent) {
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        return sample_value(sampler, field, hy_decoder_claim_member(message, field), parent);
    }
    void *element = hy_decoder_allocate(sampler->decoder, hy_type_size(field->type), NULL);
    if (!element) {
        return false;
    }
    *(void **)hy_field_member(message, field) = memset(element, 0, hy_type_size(field->type));
    *hy_field_count(message, field) = 1;
    return sample_value(sampler, field, element, parent);
}

static ProtobufCMessage *sample_message(sampler *sampler, const ProtobufCMessageDescriptor *type,
                                        const ancestor *parent) {
    ProtobufCMessage *message = hy_decoder_create_message(sampler->decoder, type, NULL);
    if (!message || hy_message_type(type)->well_known != WELL_KNOWN_NONE) {
        return message;
    }
    sampler->messages_left -= sampler->messages_left > 0;
    ancestor self = {parent, type};
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        bool taken = hy_field_in_oneof(field) && *hy_field_presence(message, field) != 0;
        if (!taken && may_unfold(sampler, field, &self) &&
            !sample_field(sampler, message, field, &self)) {
            return NULL;
        }
    }
    return message;
}

ProtobufCMessage *hy_json_build_template(conversion *conversion, const message_type *type) {
    sampler sampler = {&conversion->decoder, MAX_MESSAGES};
    return sample_message(&sampler, &type->descriptor, NULL);
}
