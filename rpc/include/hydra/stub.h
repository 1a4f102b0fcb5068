/*
 * What generated stubs are made of. Use it directly only for methods that are unknown until run
 * time, with hydra_raw_message_descriptor as their types.
 */
#ifndef HYDRA_STUB_H
#define HYDRA_STUB_H

#include <hydra/channel.h>
#include <hydra/message.h>

HYDRA_BEGIN_DECLARATIONS

/* Generated code checks that the version it was written for lies in this range. */
#define HYDRA_STUB_VERSION 1
#define HYDRA_STUB_OLDEST_VERSION 1

enum hydra_method_flags {
    HYDRA_STREAMS_REQUESTS = 1,
    HYDRA_STREAMS_REPLIES = 2,
    HYDRA_IDEMPOTENT = 4, /* its idempotency_level is IDEMPOTENT or NO_SIDE_EFFECTS */
};

/* It must outlive its calls. */
typedef struct hydra_method {
    const char *name; /* "package.Service/Method", at most 1,024 bytes */
    const ProtobufCMessageDescriptor *request;
    const ProtobufCMessageDescriptor *reply;
    unsigned flags;
} hydra_method;

/*
 * A hydra_call begins with a pointer to itself. A typed handle is a struct whose only member is
 * `hydra_call *base`, so a stub makes one by casting.
 */

/* ---- Events ---- */

typedef enum hydra_event_type {
    HYDRA_EVENT_MESSAGE,   /* one message of a stream, borrowed for the callback */
    HYDRA_EVENT_END,       /* handlers: the client has sent its last request */
    HYDRA_EVENT_WRITABLE,  /* there is room again after HYDRA_FULL */
    HYDRA_EVENT_CANCELLED, /* handlers: nobody waits for the result; `status` says why */
    HYDRA_EVENT_DONE,      /* the last event, exactly once */
} hydra_event_type;

typedef struct hydra_event {
    hydra_event_type type;
    /* For MESSAGE; and for a client's DONE, the reply of a successful call that has only one. */
    const ProtobufCMessage *message;
    const hydra_status *status; /* for CANCELLED and DONE */
} hydra_event;

#define HYDRA_LISTENER_CALLBACKS_SIZE (8 * sizeof(void (*)(void)))

/* Events run one at a time on the call's loop, and never inside a function that the user called. */
typedef struct hydra_listener {
    void (*dispatch)(hydra_call *call, const hydra_event *event, const void *callbacks,
                     void *context);
    const void *callbacks; /* copied; at most HYDRA_LISTENER_CALLBACKS_SIZE bytes */
    size_t callbacks_size;
    void *context;
    bool takes_messages; /* otherwise streamed messages wait for hydra_stub_receive() */
} hydra_listener;

/* ---- Either end ---- */

/* A message that cannot be sent, such as one over the peer's limit, ends the call. */
HYDRA_API hydra_send_result hydra_stub_send(hydra_call *call, const ProtobufCMessage *message);

/* Waits for room instead of answering HYDRA_FULL. Returns false for HYDRA_CLOSED. */
HYDRA_API bool hydra_stub_send_wait(hydra_call *call, const ProtobufCMessage *message);

/*
 * Waits for a stream's next message, which lives until the next receive or the end of the call.
 * Returns NULL after the last one, when the call has failed, or if `call` is NULL. One thread at a
 * time may receive. Both waiting functions end the call if they are used on its loop's thread.
 */
HYDRA_API const ProtobufCMessage *hydra_stub_receive(hydra_call *call);

/* ---- Servers ---- */

typedef struct hydra_service {
    const char *name;             /* "package.Service" */
    const hydra_proto_file *file; /* for reflection; may be NULL */
} hydra_service;

typedef struct hydra_binding {
    const hydra_method *method;
    /* NULL answers HYDRA_UNIMPLEMENTED. `request` is NULL when requests are a stream. */
    void (*invoke)(hydra_call *call, const ProtobufCMessage *request, const void *handlers,
                   void *state);
    bool blocking;
} hydra_binding;

/*
 * Copies `bindings` and `handlers`. Returns HYDRA_ALREADY_EXISTS for a service added twice,
 * HYDRA_FAILED_PRECONDITION once the server has started, or HYDRA_RESOURCE_EXHAUSTED. A failure
 * before the start also makes the start fail, so the result may be ignored.
 */
HYDRA_API hydra_code hydra_stub_serve(hydra_server *server, const hydra_service *service,
                                      const hydra_binding *bindings, size_t binding_count,
                                      const void *handlers, size_t handlers_size, void *state);

/* Sends the only reply and finishes the call. */
HYDRA_API void hydra_stub_reply(hydra_call *call, const ProtobufCMessage *reply);

/*
 * Asks for a handler's events, at most once for a call. Those that came earlier are delivered
 * too. DONE follows the handler's finishing the call, and is the place to free `context`.
 */
HYDRA_API void hydra_stub_listen(hydra_call *call, const hydra_listener *listener);

/* ---- Clients ---- */

/* A blocking unary call. Returns the reply, for hydra_message_free(), or NULL. */
HYDRA_API ProtobufCMessage *hydra_stub_call(hydra_channel *channel, const hydra_method *method,
                                            const ProtobufCMessage *request,
                                            const hydra_call_options *options, size_t options_size,
                                            hydra_status *status) HYDRA_MUST_USE;

/* A unary call with no handle. DONE runs exactly once if this returns true, and otherwise never. */
HYDRA_API bool hydra_stub_call_async(hydra_channel *channel, const hydra_method *method,
                                     const ProtobufCMessage *request,
                                     const hydra_listener *listener,
                                     const hydra_call_options *options, size_t options_size,
                                     hydra_status *status) HYDRA_MUST_USE;

/*
 * Starts a call of any kind; `request` is NULL when requests are a stream. With a listener, end it
 * with hydra_call_destroy(); without, with that or hydra_stub_close(). If it returns NULL, no event
 * ever runs.
 */
HYDRA_API hydra_call *hydra_stub_open(hydra_channel *channel, const hydra_method *method,
                                      const ProtobufCMessage *request,
                                      const hydra_listener *listener,
                                      const hydra_call_options *options, size_t options_size,
                                      hydra_status *status) HYDRA_MUST_USE;

/*
 * Closes the sending side, drops unread replies, waits for the status and destroys the call.
 * Returns whether it succeeded. If the method has only one reply, `*reply` gets it, for
 * hydra_message_free(), or NULL; `reply` itself may be NULL. For a NULL call it returns false and
 * leaves `status` as the failed open set it.
 */
HYDRA_API bool hydra_stub_close(hydra_call *call, ProtobufCMessage **reply,
                                hydra_status *status) HYDRA_MUST_USE;

HYDRA_END_DECLARATIONS

#endif
