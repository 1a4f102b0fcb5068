/*
 * What a runner and its guest's agent say to each other, as frames on one serial port. Both are
 * built together, for one architecture. All of this directory uses nothing but libc, since it is
 * part of the agent.
 */
#ifndef HYDRA_NODE_GUEST_WIRE_WIRE_H
#define HYDRA_NODE_GUEST_WIRE_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Raise it with any change here, or to the machine: a saved guest holds its first node's agent. */
#define WIRE_VERSION 1

#define WIRE_PORT_NAME "hydra"
#define AGENT_NAME "hydra-agent"

/* In the guest. The names of the entries that it is sent start from the first. */
#define GUEST_HOME "/hydra"
#define GUEST_TASK_NAME "task"
#define GUEST_TASK GUEST_HOME "/" GUEST_TASK_NAME
#define GUEST_KEEP GUEST_HOME "/keep"
#define GUEST_MANAGER_PORT 7401

/* The most of a file or a stream in a frame, and the most of anything. */
#define FRAME_PIECE_BYTES (64 * 1024)
#define FRAME_MAX_BYTES (128 * 1024)

typedef enum frame_kind {
    /* To the guest. */
    FRAME_SYNC = 1, /* a guest_sync */
    FRAME_ARGUMENT,
    FRAME_VARIABLE,
    FRAME_GLOB,
    FRAME_LISTEN, /* for connections to the manager */
    FRAME_BUILD,  /* only FRAME_SYNC follows until FRAME_BUILD_ENDED */
    FRAME_START,
    FRAME_STOP,

    /* Either way. See entries.h and tunnels.h. */
    FRAME_ENTRY,
    FRAME_PIECE,
    FRAME_TUNNEL_DATA,
    FRAME_TUNNEL_CLOSE,

    /* From the guest. */
    FRAME_HELLO,
    FRAME_TUNNEL_OPEN,
    FRAME_OUTPUT,
    FRAME_ERROR_OUTPUT,
    FRAME_BUILD_ENDED,   /* the number is a wait status */
    FRAME_ENDED,         /* likewise */
    FRAME_CANNOT_RUN,    /* the number is an errno */
    FRAME_OUT_OF_MEMORY, /* in place of FRAME_ENDED */
} frame_kind;

#define SYNC_SEED_BYTES 32

typedef struct guest_sync {
    int64_t seconds; /* since 1970 */
    int64_t nanoseconds;
    uint8_t seed[SYNC_SEED_BYTES]; /* for the guest's random numbers */
} guest_sync;

typedef struct frame_header {
    uint32_t kind;
    uint32_t number;
    uint32_t size_bytes;
} frame_header;

/* It borrows its data. */
typedef struct frame {
    uint32_t kind;
    uint32_t number;
    const void *data;
    size_t size_bytes;
} frame;

/* A zeroed one is empty. The process aborts if it cannot grow. */
typedef struct byte_queue {
    uint8_t *data;
    size_t start;
    size_t size_bytes;
    size_t capacity_bytes;
} byte_queue;

void queue_add(byte_queue *queue, const void *data, size_t size_bytes);
void queue_add_frame(byte_queue *queue, frame frame);
void queue_drop(byte_queue *queue, size_t size_bytes);
void queue_free(byte_queue *queue);

/* Lent until the queue grows. */
uint8_t *queue_front(const byte_queue *queue);

typedef enum frame_presence {
    FRAME_IS_PARTIAL,
    FRAME_IS_WHOLE,
    FRAME_IS_TOO_LARGE
} frame_presence;

frame_presence queue_peek_frame(const byte_queue *queue, frame *first);
void queue_drop_frame(byte_queue *queue, const frame *first);

/* One read or write each, whose result it returns. */
ssize_t queue_read(byte_queue *queue, int fd);
ssize_t queue_write(byte_queue *queue, int fd);

/* Whether more should be put in it. A queue that has none holds at least one whole frame. */
bool queue_has_room(const byte_queue *queue);

#endif
