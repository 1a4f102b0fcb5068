/* The daemon's ends of the pipes and terminals that an exec's process uses. */
#ifndef HYDRA_NODE_EXEC_STREAMS_H
#define HYDRA_NODE_EXEC_STREAMS_H

#include <event2/event.h>

#include "hydra/v1/node.pb-c.h"
#include "node/slots/protocol.h"

/* Start with STREAMS_INIT. Each event owns its descriptor, and is NULL if absent or closed. */
typedef struct streams {
    struct event *outputs[OUTPUT_PIPE_COUNT]; /* a terminal has only the first */
    struct event *input;
    int for_process[SLOT_STREAM_COUNT];
} streams;

#define STREAMS_INIT                                                                               \
    {                                                                                              \
        .for_process = { -1, -1, -1, -1 }                                                          \
    }

typedef struct stream_callbacks {
    struct event_base *base;
    event_callback_fn readable;
    event_callback_fn writable; /* NULL for a process with no input */
    void *context;
} stream_callbacks;

/* No event is added yet. Close the streams even if these fail. */
bool streams_open_pipes(streams *streams, const stream_callbacks *callbacks, hydra_status *status);
bool streams_open_terminal(streams *streams, const Hydra__V1__WindowSize *size,
                           const stream_callbacks *callbacks, hydra_status *status);

/* Closes `for_process`, once a slot has its own copies. */
void streams_hand_over(streams *streams);

void streams_watch_outputs(const streams *streams, bool wanted);
int streams_output_index(const streams *streams, int fd);

/*
 * Returns 0 if there is nothing to read. It closes the output at its end, or once it is empty and
 * the process has ended.
 */
size_t streams_read(streams *streams, int index, ProtobufCBinaryData into, bool has_ended);

/* Does nothing to a pipe. */
void streams_resize(const streams *streams, const Hydra__V1__WindowSize *size);

void streams_close_input(streams *streams);
void streams_close(streams *streams);

#endif
