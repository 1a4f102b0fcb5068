/* Listening to a multicast. It takes one batch of packets at a time, so the loop is never held. */
#include "node/cache/multicast_listener.h"

#include <string.h>

#include "cluster/multicast/link.h"
#include "cluster/multicast/pace.h"
#include "cluster/program/keys.h"
#include "cluster/program/memory.h"
#include "hydra/v1/storage.hydra.h"

#define BATCH_PACKETS 64

/* Enough to empty the socket. */
#define LAST_BATCHES (2 * LARGEST_WINDOW / BATCH_PACKETS)

typedef struct batch {
    /* A byte to spare, so that a packet that is too long is not cut to a right length. */
    uint8_t packets[BATCH_PACKETS][PACKET_MAX_BYTES + 1];
    struct iovec parts[BATCH_PACKETS];
    struct mmsghdr messages[BATCH_PACKETS];

    /* New blocks that follow one another, to be written together. */
    uint8_t run[BATCH_PACKETS * BLOCK_BYTES];
    uint32_t run_start;
    size_t run_bytes;
} batch;

struct listener {
    node *node;
    const listener_events *events; /* NULL once it is over, and only waits for its stream's end */
    void *context;
    hydra_v1_storage_join_multicast_stream *stream;

    /* From the invitation on. */
    draft *draft;
    packet_coder coder;
    batch *batch;
    struct event *readable;

    Hydra__V1__JoinMulticastRequest report;
    uint16_t round;
    bool owes_report;
};

void listener_abandon(listener *listener) {
    if (!listener) {
        return;
    }
    event_close(&listener->readable);
    packet_coder_free(&listener->coder);
    free(listener->batch);
    listener->events = NULL;
    if (listener->stream) {
        hydra_call_cancel(listener->stream->base);
    } else {
        free(listener);
    }
}

static void finish(listener *listener, const hydra_status *status) {
    const listener_events *events = listener->events;
    void *context = listener->context;
    listener_abandon(listener);
    events->done(status, context);
}

static void report_if_owed(listener *listener) {
    if (listener->owes_report) {
        listener->owes_report = hydra_v1_storage_join_multicast_write(
                                    listener->stream, &listener->report) == HYDRA_FULL;
    }
}

/* ---- Packets ---- */

static bool write_run(listener *listener, hydra_status *status) {
    batch *batch = listener->batch;
    ProtobufCBinaryData run = {batch->run_bytes, batch->run};
    batch->run_bytes = 0;
    return run.len == 0 ||
           draft_write(listener->draft, (int64_t)batch->run_start * BLOCK_BYTES, run, status);
}

static bool add_block(listener *listener, uint32_t block, const uint8_t *data,
                      hydra_status *status) {
    batch *batch = listener->batch;
    bool follows = ((int64_t)block - batch->run_start) * BLOCK_BYTES == (int64_t)batch->run_bytes;
    if (!follows && !write_run(listener, status)) {
        return false;
    }
    size_t size_bytes = block_size_bytes(draft_size_bytes(listener->draft), block);
    batch->run_start = batch->run_bytes == 0 ? block : batch->run_start;
    memcpy(batch->run + batch->run_bytes, data, size_bytes);
    batch->run_bytes += size_bytes;
    return true;
}

/* A forged packet is ignored, and a replayed one changes nothing. */
static bool take_packet(listener *listener, const uint8_t *packet, size_t size_bytes,
                        hydra_status *status) {
    packet_header header;
    uint8_t data[BLOCK_BYTES];
    if (!packet_open(&listener->coder, packet, size_bytes, &header, data)) {
        return true;
    }
    Hydra__V1__JoinMulticastRequest *report = &listener->report;
    bool is_latest = header.sequence >= report->next_sequence;
    bool is_wanted = header.block != NO_BLOCK && !draft_has_block(listener->draft, header.block);
    if (is_latest) {
        listener->owes_report |= header.round != listener->round || report->heard_count == 0;
        listener->round = header.round;
        report->next_sequence = header.sequence + 1;
    }
    report->heard_count += is_latest || is_wanted;
    return !is_wanted || add_block(listener, header.block, data, status);
}

static bool take_batches(listener *listener, int most, hydra_status *status) {
    batch *batch = listener->batch;
    bool ok = true;
    for (int count = BATCH_PACKETS; ok && count == BATCH_PACKETS && most > 0; most--) {
        count = recvmmsg(event_get_fd(listener->readable), batch->messages, BATCH_PACKETS, 0, NULL);
        for (int i = 0; ok && i < count; i++) {
            ok = take_packet(listener, batch->packets[i], batch->messages[i].msg_len, status);
        }
        ok = ok && write_run(listener, status);
    }
    return ok;
}

static void on_readable(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    listener *listener = context;
    hydra_status status = {0};
    if (!take_batches(listener, 1, &status) || draft_missing_blocks(listener->draft) == 0) {
        finish(listener, &status);
    } else {
        report_if_owed(listener);
    }
}

/* ---- Joining the group ---- */

static bool take_address(ProtobufCBinaryData bytes, host_address *address) {
    if (bytes.len != sizeof(struct in_addr) && bytes.len != sizeof(struct in6_addr)) {
        return false;
    }
    address->size_bytes = bytes.len;
    memcpy(address->bytes, bytes.data, bytes.len);
    return true;
}

static int open_socket(const Hydra__V1__MulticastInvitation *invitation, hydra_status *status) {
    host_address group;
    host_address own;
    struct ifaddrs *interfaces;
    if (!take_address(invitation->group, &group) || !take_address(invitation->node_address, &own) ||
        invitation->key.len != PACKET_KEY_BYTES) {
        hydra_status_set(status, HYDRA_INTERNAL, "the manager's invitation is malformed");
        return -1;
    }
    if (getifaddrs(&interfaces) != 0) {
        hy_file_error(status, "list", "the network interfaces");
        return -1;
    }
    const char *link = link_with_address(interfaces, &own);
    hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                     "no interface that can multicast has the address that the manager sees, as "
                     "happens behind NAT");
    int fd = link ? link_open_receiver(link, &group, status) : -1;
    freeifaddrs(interfaces);
    return fd;
}

static batch *create_batch(void) {
    batch *batch = allocate(1, sizeof *batch);
    for (size_t i = 0; i < BATCH_PACKETS; i++) {
        batch->parts[i] = (struct iovec){batch->packets[i], sizeof batch->packets[i]};
        batch->messages[i].msg_hdr = (struct msghdr){.msg_iov = &batch->parts[i], .msg_iovlen = 1};
    }
    return batch;
}

static bool join_group(listener *listener, const Hydra__V1__MulticastInvitation *invitation,
                       hydra_status *status) {
    int fd = open_socket(invitation, status);
    if (fd < 0) {
        return false;
    }
    listener->batch = create_batch();
    listener->readable =
        must(event_new(listener->node->loop.base, fd, EV_READ | EV_PERSIST, on_readable, listener));
    event_add(listener->readable, NULL);
    listener->report.capacity = link_receiver_capacity(fd);
    return packet_coder_init(&listener->coder, invitation->key.data, invitation->size_bytes) ||
           openssl_error(status, "set up AES-256-GCM");
}

/* ---- The call ---- */

static void on_invitation(listener *listener, const Hydra__V1__MulticastInvitation *invitation) {
    listener->draft = listener->events->invited(invitation->size_bytes, listener->context);
    if (!listener->draft) {
        return;
    }
    hydra_status status;
    if (join_group(listener, invitation, &status)) {
        listener->owes_report = true;
        report_if_owed(listener);
    } else {
        status.code = HYDRA_FAILED_PRECONDITION;
        finish(listener, &status);
    }
}

/* If this process was the one that stood still, the packets are waiting in the socket. */
static void on_question(listener *listener, uint64_t stuck_at) {
    hydra_status status;
    if (!take_batches(listener, LAST_BATCHES, &status)) {
        finish(listener, &status);
    } else if (listener->report.next_sequence == stuck_at) {
        hydra_status_set(&status, HYDRA_FAILED_PRECONDITION,
                         "its packets do not arrive: is UDP port %d blocked?", MULTICAST_PORT);
        finish(listener, &status);
    } else {
        listener->owes_report = true;
        report_if_owed(listener);
    }
}

static void on_news(hydra_v1_storage_join_multicast_stream *stream,
                    const Hydra__V1__JoinMulticastResponse *news, void *context) {
    (void)stream;
    listener *listener = context;
    if (!listener->events) {
        return;
    }
    if (!listener->draft && hydra__v1__join_multicast_response__has_invitation(news)) {
        on_invitation(listener, news->invitation);
    } else if (listener->draft && hydra__v1__join_multicast_response__has_stuck_at(news)) {
        on_question(listener, news->stuck_at);
    }
}

static void on_writable(hydra_v1_storage_join_multicast_stream *stream, void *context) {
    (void)stream;
    report_if_owed(context);
}

/* A failure to write what is left in the socket shows again when the gaps are filled. */
static void on_call_done(hydra_v1_storage_join_multicast_stream *stream, const hydra_status *status,
                         void *context) {
    listener *listener = context;
    hydra_call_destroy(stream->base);
    listener->stream = NULL;
    if (!listener->events) {
        free(listener);
        return;
    }
    if (listener->draft) {
        take_batches(listener, LAST_BATCHES, NULL);
    }
    finish(listener, status);
}

listener *listener_start(node *node, const Hydra__V1__ArchiveName *archive,
                         const listener_events *events, void *context) {
    static const hydra_v1_storage_join_multicast_callbacks callbacks = {
        .message = on_news, .writable = on_writable, .done = on_call_done};
    listener *listener = allocate(1, sizeof *listener);
    *listener = (struct listener){
        .node = node,
        .events = events,
        .context = context,
        .report = HYDRA__V1__JOIN_MULTICAST_REQUEST__INIT,
    };
    Hydra__V1__JoinMulticastRequest request = HYDRA__V1__JOIN_MULTICAST_REQUEST__INIT;
    request.archive = (Hydra__V1__ArchiveName *)archive;
    listener->stream =
        hydra_v1_storage_join_multicast_async(node->channel, NULL, &callbacks, listener, NULL);
    if (!listener->stream) {
        free(listener);
        return NULL;
    }
    if (hydra_v1_storage_join_multicast_write(listener->stream, &request) != HYDRA_SENT) {
        hydra_call_cancel(listener->stream->base);
    }
    return listener;
}
