/* Sealing and opening multicast packets. */
#include <openssl/evp.h>

#include "cluster/multicast/packet.h"
#include "tests/cluster/support.h"

/* Two full blocks, and one of 5 bytes. */
#define ARCHIVE_BYTES (2 * BLOCK_BYTES + 5)

static const uint8_t key[PACKET_KEY_BYTES] = "a key of just thirty-two letters";
static const uint8_t block[BLOCK_BYTES] = "hello";

static size_t seal_one(packet_header header, uint8_t packet[PACKET_MAX_BYTES]) {
    packet_coder coder;
    assert_true(packet_coder_init(&coder, key, ARCHIVE_BYTES));
    size_t size_bytes = packet_seal(&coder, &header, block, packet);
    packet_coder_free(&coder);
    return size_bytes;
}

static bool opens(const uint8_t *with_key, const uint8_t *packet, size_t size_bytes) {
    packet_coder coder;
    packet_header header;
    uint8_t data[BLOCK_BYTES];
    assert_true(packet_coder_init(&coder, with_key, ARCHIVE_BYTES));
    bool ok = packet_open(&coder, packet, size_bytes, &header, data);
    packet_coder_free(&coder);
    return ok;
}

static void blocks_cover_the_archive(void **state) {
    (void)state;
    assert_int_equal(blocks_in(1), 1);
    assert_int_equal(blocks_in(1400), 1);
    assert_int_equal(blocks_in(1401), 2);
    assert_int_equal(blocks_in(1LL << 40), 785365449);
    assert_int_equal(block_size_bytes(ARCHIVE_BYTES, 1), 1400);
    assert_int_equal(block_size_bytes(ARCHIVE_BYTES, 2), 5);
    assert_int_equal(block_size_bytes(ARCHIVE_BYTES, 3), 0);
    assert_int_equal(block_size_bytes(1LL << 40, NO_BLOCK), 0);
}

static void a_packet_is_as_the_manual_says(void **state) {
    (void)state;
    uint8_t packet[PACKET_MAX_BYTES];
    assert_int_equal(seal_one((packet_header){0x0102, 2, 0x030405060708090a}, packet), 16 + 5 + 16);
    assert_memory_equal(packet, "\0\1\1\2\0\0\0\2\3\4\5\6\7\x08\x09\x0a", 16);
    assert_memory_not_equal(packet + 16, "hello", 5);

    const uint8_t nonce[] = {0, 0, 0, 0, 3, 4, 5, 6, 7, 8, 9, 10};
    uint8_t data[5];
    int size;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    assert_true(EVP_DecryptInit_ex(cipher, EVP_aes_256_gcm(), NULL, key, nonce));
    assert_true(EVP_DecryptUpdate(cipher, NULL, &size, packet, 16));
    assert_true(EVP_DecryptUpdate(cipher, data, &size, packet + 16, 5));
    assert_true(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, 16, packet + 21));
    assert_true(EVP_DecryptFinal_ex(cipher, data, &size));
    EVP_CIPHER_CTX_free(cipher);
    assert_memory_equal(data, "hello", 5);
}

static void packets_open_in_any_order_and_after_a_forgery(void **state) {
    (void)state;
    const packet_header headers[] = {{1, 0, 9}, {2, NO_BLOCK, 4}, {3, 2, 0}};
    packet_coder coder;
    assert_true(packet_coder_init(&coder, key, ARCHIVE_BYTES));
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        uint8_t packet[PACKET_MAX_BYTES];
        uint8_t data[BLOCK_BYTES];
        packet_header found;
        size_t size_bytes = seal_one(headers[i], packet);
        packet[size_bytes - 1] ^= 1;
        assert_false(packet_open(&coder, packet, size_bytes, &found, data));
        packet[size_bytes - 1] ^= 1;
        assert_true(packet_open(&coder, packet, size_bytes, &found, data));
        assert_int_equal(found.round, headers[i].round);
        assert_int_equal(found.block, headers[i].block);
        assert_int_equal(found.sequence, headers[i].sequence);
        assert_memory_equal(data, block, block_size_bytes(ARCHIVE_BYTES, found.block));
    }
    packet_coder_free(&coder);
}

static void any_change_or_another_key_is_refused(void **state) {
    (void)state;
    uint8_t packet[PACKET_MAX_BYTES + 1] = {0};
    size_t size_bytes = seal_one((packet_header){7, 0, 7}, packet);
    assert_true(opens(key, packet, size_bytes));
    assert_false(opens(block, packet, size_bytes));
    assert_false(opens(key, packet, size_bytes + 1));
    for (size_t i = 0; i < size_bytes; i++) {
        assert_false(opens(key, packet, i));
        packet[i] ^= 1;
        assert_false(opens(key, packet, size_bytes));
        packet[i] ^= 1;
    }
}

static void no_nonce_is_used_twice(void **state) {
    (void)state;
    uint8_t packet[PACKET_MAX_BYTES];
    packet_coder coder;
    assert_true(packet_coder_init(&coder, key, ARCHIVE_BYTES));
    assert_true(packet_seal(&coder, &(packet_header){.sequence = 5}, block, packet));
    assert_false(packet_seal(&coder, &(packet_header){.sequence = 5}, block, packet));
    assert_false(packet_seal(&coder, &(packet_header){.sequence = 4}, block, packet));
    assert_false(packet_seal(&coder, &(packet_header){.sequence = UINT64_MAX}, block, packet));
    assert_false(packet_seal(&coder, &(packet_header){.block = 3, .sequence = 6}, block, packet));
    assert_true(packet_seal(&coder, &(packet_header){.sequence = 6}, block, packet));
    packet_coder_free(&coder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_cover_the_archive),
        cmocka_unit_test(a_packet_is_as_the_manual_says),
        cmocka_unit_test(packets_open_in_any_order_and_after_a_forgery),
        cmocka_unit_test(any_change_or_another_key_is_refused),
        cmocka_unit_test(no_nonce_is_used_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
