/*
 * The line between the daemon and a launcher: a stream socket that carries the ranks' pipes, and
 * after them messages, each behind its size.
 */
#ifndef HYDRA_NODE_RANKS_LINE_H
#define HYDRA_NODE_RANKS_LINE_H

#include <event2/event.h>
#include <hydra/message.h>

#include "cluster/program/rank_set.h"

/* Below what a call to the manager may carry. */
#define LINE_MAX_MESSAGE_BYTES (15 * 1024 * 1024)

/* The most of a rank's last traffic that is kept. */
#define LINE_MAX_TRAFFIC_BYTES (1024 * 1024)

/* Each rank's output and error output. */
#define PIPES_PER_RANK 2
#define LINE_MAX_PIPES (PIPES_PER_RANK * GANG_MAX_RANKS_PER_NODE)

/* Before any message. The pipes stay the sender's too. Both set `errno` on failure. */
bool line_send_pipes(int socket, const int *pipes, size_t count);
bool line_receive_pipes(int socket, int pipes[LINE_MAX_PIPES], size_t *count);

typedef struct line line;

/* Neither callback may destroy the line. */
typedef struct line_options {
    const ProtobufCMessageDescriptor *incoming;
    void (*heard)(const void *message, void *context);
    /* Runs once at most. `is_garbled` is false if the other end has merely gone. */
    void (*closed)(bool is_garbled, void *context);
    void *context;
} line_options;

/* It takes the socket. */
line *line_create(struct event_base *base, int socket, const line_options *options);

/* Accepts NULL. */
void line_destroy(line *line);

/* It never waits. */
void line_send(line *line, const ProtobufCMessage *message);
size_t line_unsent_bytes(const line *line);

/* Waits until all is sent, or the other end has gone. */
void line_flush(line *line);

/* Hears what the other end sent before it died. */
void line_drain(line *line);

#endif
