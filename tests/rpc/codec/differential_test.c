/* Hydra's decoder and encoder against protobuf-c's, on seeded random messages. */
#include "rpc/codec/field.h"
#include "tests/rpc/codec/support.h"

#define ROUNDS 3000
#define DEEPEST 3
#define UNKNOWN_FIELD 999

static void put_fields(buffer *out, const ProtobufCMessageDescriptor *type, int depth, bool all);

static void put_number(buffer *out, ProtobufCType type) {
    uint64_t bits = random_below(UINT64_MAX) >> random_below(64);
    bits = random_below(4) ? bits : ~bits;
    if (type == PROTOBUF_C_TYPE_BOOL) {
        put_varint(out, bits & 1);
    } else if (hy_type_wire_type(type) == WIRE_VARINT) {
        put_varint(out, bits);
    } else {
        bits |= 1; /* protobuf-c drops -0.0 */
        assert_true(hy_buffer_append(out, &bits, hy_type_size(type)));
    }
}

static void put_value(buffer *out, const ProtobufCFieldDescriptor *field, int depth) {
    static const char *const pieces[] = {"a", "Hydra has heads", "\n", "\xc3\xa9",
                                         "\xf0\x9f\x90\x8d"};
    if (hy_type_wire_type(field->type) != WIRE_LENGTH) {
        put_varint(out, hy_wire_tag(field->id, hy_type_wire_type(field->type)));
        put_number(out, field->type);
        return;
    }
    buffer content = {0};
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        put_fields(&content, field->descriptor, depth + 1, field->flags & HYDRA_FIELD_FLAG_MAP);
    } else {
        for (uint64_t left = random_below(4) * random_below(12); left > 0; left--) {
            const char *piece = pieces[random_below(COUNT(pieces))];
            assert_true(hy_buffer_append(&content, piece, strlen(piece)));
        }
    }
    put_delimited(out, field->id, content.data, content.size);
    hy_buffer_free(&content);
}

static void put_repeated(buffer *out, const ProtobufCFieldDescriptor *field, int depth) {
    for (uint64_t left = random_below(5); left > 0; left--) {
        if (hy_type_wire_type(field->type) == WIRE_LENGTH || random_below(2)) {
            put_value(out, field, depth);
            continue;
        }
        buffer packed = {0};
        for (uint64_t count = random_below(20); count > 0; count--) {
            put_number(&packed, field->type);
        }
        put_delimited(out, field->id, packed.data, packed.size);
        hy_buffer_free(&packed);
    }
}

/* A map gets one whole entry, since protobuf-c neither fills entries in nor drops repeated keys. */
static void put_fields(buffer *out, const ProtobufCMessageDescriptor *type, int depth, bool all) {
    uint64_t first = type->n_fields ? random_below(type->n_fields) : 0;
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[(first + i) % type->n_fields];
        bool wanted =
            random_below(3) == 0 && (depth < DEEPEST || field->type != PROTOBUF_C_TYPE_MESSAGE);
        if (!wanted && !all && field->label != PROTOBUF_C_LABEL_REQUIRED) {
            continue;
        }
        if (field->label == PROTOBUF_C_LABEL_REPEATED && !(field->flags & HYDRA_FIELD_FLAG_MAP)) {
            put_repeated(out, field, depth);
        } else {
            put_value(out, field, depth);
        }
    }
    if (random_below(8) == 0) {
        put_delimited(out, UNKNOWN_FIELD, "new", strlen("new"));
    }
}

static void assert_both_encoders_give(const ProtobufCMessage *message, const uint8_t *expected,
                                      size_t expected_bytes) {
    assert_encodes_as(message, (slice){expected, expected_bytes});
    assert_int_equal(protobuf_c_message_get_packed_size(message), expected_bytes);
    uint8_t *packed = malloc(expected_bytes + 1);
    protobuf_c_message_pack(message, packed);
    assert_memory_equal(packed, expected, expected_bytes);
    free(packed);
}

static void each_decoder_agrees_with_each_encoder(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        const ProtobufCMessageDescriptor *type = round % 4 ? EVERYTHING : RECORD;
        buffer wire = {0};
        put_fields(&wire, type, 0, false);
        ProtobufCMessage *ours = hydra_message_decode(type, wire.data, wire.size, NULL);
        ProtobufCMessage *theirs = protobuf_c_message_unpack(type, NULL, wire.size, wire.data);
        assert_non_null(ours);
        assert_non_null(theirs);
        size_t size_bytes;
        uint8_t *expected = hydra_message_encode(ours, &size_bytes, NULL);
        assert_both_encoders_give(ours, expected, size_bytes);
        assert_both_encoders_give(theirs, expected, size_bytes);
        free(expected);
        hydra_message_free(ours);
        protobuf_c_message_free_unpacked(theirs, NULL);
        hy_buffer_free(&wire);
    }
}

static void damaged_data_is_refused_or_survives_a_round_trip(void **state) {
    size_t accepted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const ProtobufCMessageDescriptor *type = round % 4 ? EVERYTHING : RECORD;
        buffer wire = {0};
        put_fields(&wire, type, DEEPEST - 1, false);
        damage(wire.data, wire.size);
        free(hydra_json_from_bytes(*state, type->name, wire.data, wire.size, NULL, NULL));
        hydra_status status;
        ProtobufCMessage *message = hydra_message_decode(type, wire.data, wire.size, &status);
        hy_buffer_free(&wire);
        if (!message) {
            assert_int_equal(status.code, HYDRA_INVALID_ARGUMENT);
            continue;
        }
        accepted++;
        size_t size_bytes;
        uint8_t *expected = hydra_message_encode(message, &size_bytes, NULL);
        ProtobufCMessage *copy = hydra_message_copy(message, NULL);
        assert_encodes_as(copy, (slice){expected, size_bytes});
        free(expected);
        hydra_message_free(copy);
        hydra_message_free(message);
    }
    assert_in_range(accepted, ROUNDS / 20, ROUNDS - ROUNDS / 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_decoder_agrees_with_each_encoder),
        cmocka_unit_test(damaged_data_is_refused_or_survives_a_round_trip),
    };
    return cmocka_run_group_tests(tests, create_schema, destroy_schema);
}
