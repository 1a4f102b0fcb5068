/* Reading, sealing and sending blocks. */
#include "manager/multicast/sender.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/clock.h"
#include "cluster/program/keys.h"
#include "cluster/program/memory.h"

#define BURST_PACKETS 32

/* Timers are coarse, so a sender may make up for this much lost time. */
#define CATCH_UP_MS 10

/* Ethernet's, IPv6's and UDP's headers count against the rate. */
#define FRAMING_BYTES 62

struct sender {
    open_archive archive;
    int socket;
    rate_limit *limit;
    uint8_t key[PACKET_KEY_BYTES];
    packet_coder coder;

    /* The burst. */
    uint8_t packets[BURST_PACKETS][PACKET_MAX_BYTES];
    struct iovec parts[BURST_PACKETS];
    struct mmsghdr messages[BURST_PACKETS];
    unsigned sealed_count;
    unsigned sent_count;
};

/* ---- The rate ---- */

int64_t rate_limit_delay_ms(const rate_limit *limit) {
    int64_t delay_ms = (int64_t)limit->busy_until_ms - monotonic_ms();
    return delay_ms > 0 ? delay_ms : 0;
}

static void charge(rate_limit *limit, size_t size_bytes) {
    double earliest_ms = (double)(monotonic_ms() - CATCH_UP_MS);
    if (limit->busy_until_ms < earliest_ms) {
        limit->busy_until_ms = earliest_ms;
    }
    limit->busy_until_ms +=
        (double)(size_bytes + FRAMING_BYTES) * MS_PER_SECOND / (double)limit->bytes_per_second;
}

static uint64_t longest_burst(const rate_limit *limit) {
    int64_t count = limit->bytes_per_second * CATCH_UP_MS / MS_PER_SECOND / PACKET_MAX_BYTES;
    return count < BURST_PACKETS ? (uint64_t)count + 1 : BURST_PACKETS;
}

/* ---- Senders ---- */

static bool make_key(sender *sender, hydra_status *status) {
    return hy_random(sender->key, sizeof sender->key, status) &&
           (packet_coder_init(&sender->coder, sender->key, sender->archive.size_bytes) ||
            openssl_error(status, "set up AES-256-GCM"));
}

sender *sender_create(const open_archive *archive, const char *link, const host_address *group,
                      rate_limit *limit, hydra_status *status) {
    sender *sender = allocate(1, sizeof *sender);
    sender->limit = limit;
    sender->socket = link_open_sender(link, group, status);
    sender->archive = *archive;
    sender->archive.fd = fcntl(archive->fd, F_DUPFD_CLOEXEC, 0);
    if (sender->socket < 0 ||
        !(sender->archive.fd >= 0 || hy_file_error(status, "open", "an archive")) ||
        !make_key(sender, status)) {
        sender_destroy(sender);
        return NULL;
    }
    for (size_t i = 0; i < BURST_PACKETS; i++) {
        sender->parts[i].iov_base = sender->packets[i];
        sender->messages[i].msg_hdr =
            (struct msghdr){.msg_iov = &sender->parts[i], .msg_iovlen = 1};
    }
    return sender;
}

void sender_destroy(sender *sender) {
    if (sender->socket >= 0) {
        close(sender->socket);
    }
    if (sender->archive.fd >= 0) {
        close(sender->archive.fd);
    }
    explicit_bzero(sender->key, sizeof sender->key);
    packet_coder_free(&sender->coder);
    free(sender);
}

const open_archive *sender_archive(const sender *sender) {
    return &sender->archive;
}

ProtobufCBinaryData sender_key(sender *sender) {
    return (ProtobufCBinaryData){sizeof sender->key, sender->key};
}

bool sender_is_full(const sender *sender) {
    return sender->sealed_count > 0;
}

int sender_socket(const sender *sender) {
    return sender->socket;
}

/* ---- Sending ---- */

bool sender_flush(sender *sender, hydra_status *status) {
    while (sender->sent_count < sender->sealed_count) {
        int count = sendmmsg(sender->socket, sender->messages + sender->sent_count,
                             sender->sealed_count - sender->sent_count, 0);
        if (count < 0 && errno != ENOBUFS) {
            return errno == EAGAIN || hy_file_error(status, "send", "a multicast packet");
        }
        sender->sent_count += count < 0 ? 1 : (unsigned)count; /* a packet lost like any other */
    }
    sender->sent_count = sender->sealed_count = 0;
    return true;
}

static bool seal(sender *sender, packet_header header, const uint8_t *data, hydra_status *status) {
    unsigned place = sender->sealed_count++;
    size_t size_bytes = packet_seal(&sender->coder, &header, data, sender->packets[place]);
    sender->parts[place].iov_len = size_bytes;
    if (header.block != NO_BLOCK) {
        charge(sender->limit, size_bytes);
    }
    return size_bytes > 0 || openssl_error(status, "seal a multicast packet");
}

bool sender_send_blocks(sender *sender, pace *pace, uint64_t room, hydra_status *status) {
    uint64_t count = room < longest_burst(sender->limit) ? room : longest_burst(sender->limit);
    uint32_t first = (uint32_t)(pace->position % pace->block_count);
    size_t size_bytes = (count - 1) * BLOCK_BYTES +
                        block_size_bytes(sender->archive.size_bytes, first + (uint32_t)count - 1);
    uint8_t data[BURST_PACKETS][BLOCK_BYTES];
    bool ok =
        archives_read(&sender->archive, (int64_t)first * BLOCK_BYTES, data, size_bytes, status);
    for (uint64_t i = 0; ok && i < count; i++) {
        ok = seal(sender, pace_next_block(pace), data[i], status);
    }
    return ok && sender_flush(sender, status);
}

bool sender_send_probe(sender *sender, pace *pace, hydra_status *status) {
    return seal(sender, pace_next_probe(pace), NULL, status) && sender_flush(sender, status);
}
