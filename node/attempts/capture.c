/*
 * From an attempt's pipes into its spools. A pipe that is not read makes the process wait, which is
 * how a full quota or disk loses nothing.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "node/attempts/attempt.h"

/* While the manager is reading, a process that writes faster gains nothing from the disk. */
#define MOST_UNSENT_WHILE_DELIVERING_BYTES (1024 * 1024)

#define SECOND_TRY_MS 500

/* After the process has ended. Only one that could not be killed puts more in a pipe. */
#define MOST_CHUNKS_LEFT_IN_PIPE 64

void capture_add(attempt *attempt, slot_stream stream, ProtobufCBinaryData data) {
    if (data.len > 0) {
        spool_append(&attempt->spools[stream], data.data, data.len);
        attempt->node->unsent_bytes += (int64_t)data.len;
    }
}

void capture_set_sent(attempt *attempt, int stream, int64_t sent_bytes) {
    attempt->node->unsent_bytes -= sent_bytes - attempt->sent_bytes[stream];
    attempt->sent_bytes[stream] = sent_bytes;
}

/* Returns whether there was anything. */
static bool read_chunk(attempt *attempt, int stream) {
    uint8_t chunk[OUTPUT_CHUNK_BYTES];
    ssize_t size = read(event_get_fd(attempt->pipes[stream]), chunk, sizeof chunk);
    if (size > 0) {
        capture_add(attempt, stream, (ProtobufCBinaryData){(size_t)size, chunk});
    } else if (size == 0 || errno != EAGAIN) {
        event_close(&attempt->pipes[stream]);
    }
    return size > 0;
}

static void settle(attempt *attempt) {
    hydra_status status;
    bool is_settled = true;
    for (int i = 0; i < ATTEMPT_STREAM_COUNT; i++) {
        is_settled &= spool_settle(&attempt->spools[i], attempt->node->identity.directory.text,
                                   attempt->sent_bytes[i], &status);
    }
    if (!is_settled && !attempt->is_jammed && !attempt->delivery) {
        log_warning("%s; the task waits until there is room, or the manager is back",
                    status.message);
    }
    attempt->is_jammed = !is_settled;
}

static bool may_read(const attempt *attempt) {
    int64_t unsent_bytes = 0;
    for (int i = 0; i < ATTEMPT_STREAM_COUNT; i++) {
        unsent_bytes += attempt->spools[i].size_bytes - attempt->sent_bytes[i];
    }
    const node *node = attempt->node;
    return !attempt->is_jammed &&
           (attempt->delivery ? unsent_bytes < MOST_UNSENT_WHILE_DELIVERING_BYTES
                              : node->unsent_bytes < node->options->output_quota_bytes);
}

static void regulate_all(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    node *node = context;
    for (attempt *each = TAILQ_FIRST(&node->attempts); each; each = TAILQ_NEXT(each, link)) {
        capture_regulate(each);
    }
}

static void try_again_later(node *node) {
    if (!node->capture_timer) {
        node->capture_timer = must(evtimer_new(node->loop.base, regulate_all, node));
    }
    if (!evtimer_pending(node->capture_timer, NULL)) {
        timer_start(node->capture_timer, SECOND_TRY_MS);
    }
}

void capture_regulate(attempt *attempt) {
    settle(attempt);
    if (!attempt->slot) {
        return;
    }
    bool reads = may_read(attempt);
    for (int i = 0; reads != attempt->is_reading && i < ATTEMPT_STREAM_COUNT; i++) {
        if (attempt->pipes[i] && reads) {
            event_add(attempt->pipes[i], NULL);
        } else if (attempt->pipes[i]) {
            event_del(attempt->pipes[i]);
        }
    }
    attempt->is_reading = reads;
    if (!reads) {
        try_again_later(attempt->node);
    }
}

static void on_readable(evutil_socket_t fd, short events, void *context) {
    (void)events;
    attempt *attempt = context;
    for (int i = 0; i < ATTEMPT_STREAM_COUNT; i++) {
        if (attempt->pipes[i] && event_get_fd(attempt->pipes[i]) == fd && read_chunk(attempt, i)) {
            delivery_pump(attempt);
        }
    }
}

bool capture_open(attempt *attempt, size_t stream_count, int write_ends[SLOT_STREAM_COUNT],
                  hydra_status *status) {
    for (size_t i = 0; i < stream_count; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0) {
            return hy_file_error(status, "create", "a pipe");
        }
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        attempt->pipes[i] = must(event_new(attempt->node->loop.base, ends[0], EV_READ | EV_PERSIST,
                                           on_readable, attempt));
        write_ends[i] = ends[1];
    }
    return true;
}

void capture_close(attempt *attempt, bool keeps_rest) {
    for (int i = 0; i < ATTEMPT_STREAM_COUNT; i++) {
        int chunks_left = keeps_rest ? MOST_CHUNKS_LEFT_IN_PIPE : 0;
        while (chunks_left-- > 0 && attempt->pipes[i] && read_chunk(attempt, i)) {
        }
        event_close(&attempt->pipes[i]);
    }
}
