/* Sealing and opening multicast packets. docs/multicast.md gives their format. */
#ifndef HYDRA_MULTICAST_PACKET_H
#define HYDRA_MULTICAST_PACKET_H

#include <openssl/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PACKET_KEY_BYTES 32
#define PACKET_HEADER_BYTES 16
#define PACKET_TAG_BYTES 16

/* With UDP's and IPv6's headers, a packet fits Ethernet's 1,500 bytes. */
#define BLOCK_BYTES 1400
#define PACKET_MAX_BYTES (PACKET_HEADER_BYTES + BLOCK_BYTES + PACKET_TAG_BYTES)

/* The block of a probe, which has no data. */
#define NO_BLOCK UINT32_MAX

typedef struct packet_header {
    uint16_t round; /* a receiver reports whenever this changes */
    uint32_t block;
    uint64_t sequence; /* counts the transfer's packets from 0, and is the nonce */
} packet_header;

/* One end of one archive's transfer. */
typedef struct packet_coder {
    EVP_CIPHER_CTX *cipher;
    int64_t archive_bytes;
    uint64_t unused_sequence; /* the lowest that may still be sealed */
} packet_coder;

/* Every block but the last is full. */
uint32_t blocks_in(int64_t archive_bytes);

/* 0 for a block that the archive does not have. */
size_t block_size_bytes(int64_t archive_bytes, uint32_t block);

/* Fails if OpenSSL has no AES-256-GCM. A key must be given to only one coder that seals. */
bool packet_coder_init(packet_coder *coder, const uint8_t key[PACKET_KEY_BYTES],
                       int64_t archive_bytes);

/* Wipes the key. Harmless for a zeroed coder. */
void packet_coder_free(packet_coder *coder);

/*
 * `data` is the header's block. Returns the packet's size, or 0 if the archive has no such block or
 * the sequence is not above all earlier ones, so no mistake of a caller's can repeat a nonce.
 */
size_t packet_seal(packet_coder *coder, const packet_header *header, const uint8_t *data,
                   uint8_t packet[PACKET_MAX_BYTES]);

/* Whether the bytes are a packet of this transfer. If not, both results are rubbish. */
bool packet_open(packet_coder *coder, const uint8_t *packet, size_t size_bytes,
                 packet_header *header, uint8_t data[BLOCK_BYTES]);

#endif
