/*
 * The embedded client: Hydra's framed protocol for small devices, on nanopb. It uses no heap, no
 * threads and no clock, and is not part of libhydra-rpc: compile hydra_embedded.c into the program.
 *
 * A client makes one call at a time, and every function blocks in the caller's `read` and `write`.
 */
#ifndef HYDRA_EMBEDDED_H
#define HYDRA_EMBEDDED_H

#include <hydra/status.h>
#include <pb.h>

HYDRA_BEGIN_DECLARATIONS

/* Generated code checks this. */
#define HYDRA_EMBEDDED_VERSION 1

#define HYDRA_EMBEDDED_SMALLEST_RECEIVE_BUFFER 128
#define HYDRA_EMBEDDED_MESSAGE_SIZE 128

typedef struct hydra_embedded_options {
    /* Each moves exactly `size_bytes`, or returns false, as on a timeout. That ends the link. */
    bool (*read)(void *context, uint8_t *data, size_t size_bytes);
    bool (*write)(void *context, const uint8_t *data, size_t size_bytes);
    void *context;

    /* Messages may be larger than either buffer; larger buffers only mean fewer round trips. */
    uint8_t *receive_buffer;
    size_t receive_buffer_size;
    uint8_t *send_buffer;
    size_t send_buffer_size;

    /* The server ends each call after this long. 0 means never. */
    uint32_t timeout_ms;
    /* Sent with each call: a key, its value, the next key and so on, then NULL. May be NULL. */
    const char *const *metadata;
} hydra_embedded_options;

typedef struct hydra_embedded_client {
    /* `timeout_ms` and `metadata` may be changed between calls. */
    hydra_embedded_options options;
    /* Why the last call or the link failed, cut to fit. */
    char message[HYDRA_EMBEDDED_MESSAGE_SIZE];

    /* The rest is private, and may change in any version. */
    uint64_t call_id;
    hydra_code code;
    bool is_broken;
    bool is_greeted;
    bool is_going_away;
    bool is_in_use;
    bool is_open;
    bool has_ended;
    uint32_t peer_window;
    uint32_t peer_chunk;
    uint32_t peer_message;
    uint32_t peer_metadata;
    uint32_t credit;
    uint32_t owed_credit;
    uint32_t unsent_message_bytes;
    uint32_t unsent_frame_bytes;
    uint32_t unread_frame_bytes;
    uint32_t missing_message_bytes;
    size_t send_size;
    size_t receive_start;
    size_t receive_size;
} hydra_embedded_client;

/*
 * Greets the server over a link that the caller has just opened. The options are copied; what they
 * point to must outlive the client. Call it again on a new link to reconnect.
 */
hydra_code hydra_embedded_connect(hydra_embedded_client *client,
                                  const hydra_embedded_options *options) HYDRA_MUST_USE;

/* Whether another call can be made. If not, open a new link and connect again. */
bool hydra_embedded_is_connected(const hydra_embedded_client *client);

/*
 * Reads one frame, and answers it if it is a ping. A server drops a client that is silent for 40
 * seconds, so one that calls less often should do this whenever its link has input.
 */
void hydra_embedded_poll(hydra_embedded_client *client);

/* ---- What generated stubs are made of. A NULL client was busy with another call ---- */

/* Starts a call. With a `request`, that is its only one. Returns NULL if the client is busy. */
hydra_embedded_client *hydra_embedded_open(hydra_embedded_client *client, const char *method,
                                           const pb_msgdesc_t *type, const void *request);

bool hydra_embedded_write(hydra_embedded_client *client, const pb_msgdesc_t *type,
                          const void *request);
bool hydra_embedded_read(hydra_embedded_client *client, const pb_msgdesc_t *type, void *reply);

/* Tells the server that no more requests follow. */
void hydra_embedded_close_send(hydra_embedded_client *client);

/* Ends the requests, reads the only reply if there is a `type`, and waits for the status. */
hydra_code hydra_embedded_close(hydra_embedded_client *client, const pb_msgdesc_t *type,
                                void *reply);

/* Gives the call up without waiting. */
void hydra_embedded_cancel(hydra_embedded_client *client);

HYDRA_END_DECLARATIONS

#endif
