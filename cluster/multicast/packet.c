/* A packet is a header in the clear, a block encrypted with AES-256-GCM, and a tag over both. */
#include "cluster/multicast/packet.h"

#include <limits.h>
#include <openssl/evp.h>
#include <string.h>

#define VERSION 1
#define NONCE_BYTES 12

/* Where the header's fields start. */
enum {
    VERSION_AT = 0,
    ROUND_AT = 2,
    BLOCK_AT = 4,
    SEQUENCE_AT = 8,
};

uint32_t blocks_in(int64_t archive_bytes) {
    return (uint32_t)((archive_bytes + BLOCK_BYTES - 1) / BLOCK_BYTES);
}

size_t block_size_bytes(int64_t archive_bytes, uint32_t block) {
    if (block >= blocks_in(archive_bytes)) {
        return 0;
    }
    int64_t rest_bytes = archive_bytes - (int64_t)block * BLOCK_BYTES;
    return rest_bytes < BLOCK_BYTES ? (size_t)rest_bytes : BLOCK_BYTES;
}

bool packet_coder_init(packet_coder *coder, const uint8_t key[PACKET_KEY_BYTES],
                       int64_t archive_bytes) {
    *coder = (packet_coder){.cipher = EVP_CIPHER_CTX_new(), .archive_bytes = archive_bytes};
    return coder->cipher && EVP_EncryptInit_ex(coder->cipher, EVP_aes_256_gcm(), NULL, key, NULL);
}

void packet_coder_free(packet_coder *coder) {
    EVP_CIPHER_CTX_free(coder->cipher);
    coder->cipher = NULL;
}

/* ---- Headers ---- */

static void put_number(uint8_t *header, size_t start, size_t end, uint64_t value) {
    for (; end > start; value >>= CHAR_BIT) {
        header[--end] = (uint8_t)value;
    }
}

static uint64_t get_number(const uint8_t *header, size_t start, size_t end) {
    uint64_t value = 0;
    for (; start < end; start++) {
        value = value << CHAR_BIT | header[start];
    }
    return value;
}

static bool is_possible(const packet_coder *coder, const packet_header *header) {
    return header->sequence < UINT64_MAX &&
           (header->block == NO_BLOCK || header->block < blocks_in(coder->archive_bytes));
}

/* ---- Packets ---- */

/* Sets the nonce, authenticates the header, and passes `size_bytes` through the cipher. */
static bool transform(packet_coder *coder, bool seals, const uint8_t *header, const uint8_t *in,
                      uint8_t *out, size_t size_bytes) {
    uint8_t nonce[NONCE_BYTES] = {0};
    memcpy(nonce + NONCE_BYTES - sizeof(uint64_t), header + SEQUENCE_AT, sizeof(uint64_t));
    int written;
    return EVP_CipherInit_ex(coder->cipher, NULL, NULL, NULL, nonce, seals) &&
           EVP_CipherUpdate(coder->cipher, NULL, &written, header, PACKET_HEADER_BYTES) &&
           (size_bytes == 0 || EVP_CipherUpdate(coder->cipher, out, &written, in, (int)size_bytes));
}

size_t packet_seal(packet_coder *coder, const packet_header *header, const uint8_t *data,
                   uint8_t packet[PACKET_MAX_BYTES]) {
    if (!is_possible(coder, header) || header->sequence < coder->unused_sequence) {
        return 0;
    }
    coder->unused_sequence = header->sequence + 1;
    put_number(packet, VERSION_AT, ROUND_AT, VERSION);
    put_number(packet, ROUND_AT, BLOCK_AT, header->round);
    put_number(packet, BLOCK_AT, SEQUENCE_AT, header->block);
    put_number(packet, SEQUENCE_AT, PACKET_HEADER_BYTES, header->sequence);

    size_t data_bytes = block_size_bytes(coder->archive_bytes, header->block);
    uint8_t *tag = packet + PACKET_HEADER_BYTES + data_bytes;
    int written;
    bool ok = transform(coder, true, packet, data, packet + PACKET_HEADER_BYTES, data_bytes) &&
              EVP_CipherFinal_ex(coder->cipher, tag, &written) &&
              EVP_CIPHER_CTX_ctrl(coder->cipher, EVP_CTRL_AEAD_GET_TAG, PACKET_TAG_BYTES, tag);
    return ok ? PACKET_HEADER_BYTES + data_bytes + PACKET_TAG_BYTES : 0;
}

bool packet_open(packet_coder *coder, const uint8_t *packet, size_t size_bytes,
                 packet_header *header, uint8_t data[BLOCK_BYTES]) {
    if (size_bytes < PACKET_HEADER_BYTES || get_number(packet, VERSION_AT, ROUND_AT) != VERSION) {
        return false;
    }
    header->round = (uint16_t)get_number(packet, ROUND_AT, BLOCK_AT);
    header->block = (uint32_t)get_number(packet, BLOCK_AT, SEQUENCE_AT);
    header->sequence = get_number(packet, SEQUENCE_AT, PACKET_HEADER_BYTES);
    size_t data_bytes = block_size_bytes(coder->archive_bytes, header->block);
    if (!is_possible(coder, header) ||
        size_bytes != PACKET_HEADER_BYTES + data_bytes + PACKET_TAG_BYTES) {
        return false;
    }
    uint8_t tag[PACKET_TAG_BYTES];
    memcpy(tag, packet + PACKET_HEADER_BYTES + data_bytes, sizeof tag);
    int written;
    return transform(coder, false, packet, packet + PACKET_HEADER_BYTES, data, data_bytes) &&
           EVP_CIPHER_CTX_ctrl(coder->cipher, EVP_CTRL_AEAD_SET_TAG, sizeof tag, tag) &&
           EVP_CipherFinal_ex(coder->cipher, tag, &written);
}
