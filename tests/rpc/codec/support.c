/* What the codec's tests share. */
#include "tests/rpc/codec/support.h"

int create_schema(void **state) {
    const hydra_proto_file *files[] = {&tests_rpc_codec_everything_proto,
                                       &tests_rpc_codec_legacy_proto};
    *state = hydra_schema_create(files, COUNT(files), NULL);
    return *state ? 0 : -1;
}

int destroy_schema(void **state) {
    hydra_schema_destroy(*state);
    return 0;
}

void assert_contains(const char *text, const char *part) {
    if (!text || !strstr(text, part)) {
        fail_msg("\"%s\" is not in \"%s\"", part, text ? text : "(NULL)");
    }
}

void assert_failure(const hydra_status *status, hydra_code code, const char *part) {
    assert_contains(status->message, part);
    assert_int_equal(status->code, code);
}

void assert_encodes_as(const ProtobufCMessage *message, slice expected) {
    size_t size_bytes;
    uint8_t *data = hydra_message_encode(message, &size_bytes, NULL);
    assert_int_equal(size_bytes, expected.size);
    assert_memory_equal(data, expected.data, size_bytes);
    free(data);
}

uint64_t random_below(uint64_t bound) {
    static unsigned short seed[3] = {1, 2, 3};
    uint64_t high = (uint32_t)jrand48(seed);
    return (high << 32 | (uint32_t)jrand48(seed)) % bound;
}

void damage(uint8_t *data, size_t size_bytes) {
    for (uint64_t left = 1 + random_below(3); left > 0 && size_bytes > 0; left--) {
        uint8_t other = data[random_below(size_bytes)];
        data[random_below(size_bytes)] = random_below(2) ? other : (uint8_t)random_below(256);
    }
}

void put_varint(buffer *out, uint64_t number) {
    do {
        uint8_t byte = (uint8_t)(number | VARINT_CONTINUES);
        number >>= VARINT_PAYLOAD_BITS;
        byte ^= number ? 0 : VARINT_CONTINUES;
        assert_true(hy_buffer_append(out, &byte, 1));
    } while (number);
}

void put_delimited(buffer *out, uint32_t field_number, const void *data, size_t size_bytes) {
    put_varint(out, hy_wire_tag(field_number, WIRE_LENGTH));
    put_varint(out, size_bytes);
    assert_true(hy_buffer_append(out, data, size_bytes));
}
