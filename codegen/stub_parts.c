/* The text of the stubs, in the order that it is written. $P$ is the method's prefix. */
#include "codegen/stub_parts.h"

#define MUST_USE " HYDRA_MUST_USE"

const stub_part stub_parts[] = {
    {
        .name = "$P$_method",
        .kinds = ANY_KIND,
        .in_header = "extern const hydra_method $P$_method;\n",
        .in_source = "const hydra_method $P$_method = {\n"
                     "    .name = \"$wire_name$\",\n"
                     "    .request = &$request$__descriptor,\n"
                     "    .reply = &$reply$__descriptor,\n"
                     "    .flags = $flags$,\n"
                     "};\n",
    },

    /* ---- For handlers ---- */
    {
        .name = "$P$_call",
        .kinds = ANY_KIND,
        .comment = "A handler's call, valid until the handler finishes it. See <hydra/call.h>.",
        .in_header = "typedef struct $P$_call {\n"
                     "    hydra_call *base;\n"
                     "} $P$_call;\n",
    },
    {
        .name = "invoke__$P$",
        .kinds = ANY_KIND,
        .in_source = "static void invoke__$P$(hydra_call *call, const ProtobufCMessage *request, "
                     "const void *handlers, void *state) {\n"
                     "    const $S$_handlers *typed = handlers;\n"
                     "    (void)request;$if_request_stream$\n"
                     "    (typed->$member$)(($P$_call *)call, $typed_request$state);\n"
                     "}\n",
    },
    {
        .name = "$P$_receive",
        .kinds = REQUEST_STREAM,
        .comment = "For blocking handlers: waits for a request, which lives until the next receive "
                   "or the\nend of the call. NULL after the last one, or if the call has failed.",
        .signature = "const $Request$ *$P$_receive($P$_call *call)",
        .attribute = MUST_USE,
        .body = "    return (const $Request$ *)hydra_stub_receive(call->base);\n",
    },
    {
        .name = "$P$_reply",
        .kinds = ONE_REPLY,
        .comment = "Sends a copy of the reply and finishes the call. Any thread.",
        .signature = "void $P$_reply($P$_call *call, const $Reply$ *reply)",
        .body = "    hydra_stub_reply(call->base, (const ProtobufCMessage *)reply);\n",
    },
    {
        .name = "$P$_send",
        .kinds = REPLY_STREAM,
        .comment = "Sends a copy and never blocks. End with hydra_call_finish(call->base). Any "
                   "thread.",
        .signature = "hydra_send_result $P$_send($P$_call *call, const $Reply$ *reply)",
        .body = "    return hydra_stub_send(call->base, (const ProtobufCMessage *)reply);\n",
    },
    {
        .name = "$P$_send_wait",
        .kinds = REPLY_STREAM,
        .comment = "For blocking handlers: waits for room, then sends. False if the call is over.",
        .signature = "bool $P$_send_wait($P$_call *call, const $Reply$ *reply)",
        .body = "    return hydra_stub_send_wait(call->base, (const ProtobufCMessage *)reply);\n",
    },
    {
        .name = "$P$_events",
        .kinds = ANY_KIND,
        .comment = "NULL members are skipped. What a callback is given is borrowed until it "
                   "returns.\nA cancelled call must still be finished, usually in "
                   "`cancelled`.\n`done` comes "
                   "last, once the handler has finished: free `context` there.",
        .in_header = "typedef struct $P$_events {\n"
                     "    void (*message)($P$_call *call, const $Request$ *request, "
                     "void *context);$if_request_stream$\n"
                     "    void (*end)($P$_call *call, void *context);$if_request_stream$\n"
                     "    void (*writable)($P$_call *call, void *context);$if_reply_stream$\n"
                     "    void (*cancelled)($P$_call *call, const hydra_status *reason, "
                     "void *context);\n"
                     "    void (*done)($P$_call *call, void *context);\n"
                     "} $P$_events;\n",
    },
    {
        .name = "notify_handler__$P$",
        .kinds = ANY_KIND,
        .in_source =
            "static void notify_handler__$P$(hydra_call *base, const hydra_event *event, "
            "const void *callbacks, void *context) {\n"
            "    $P$_call *call = ($P$_call *)base;\n"
            "    const $P$_events *on = callbacks;\n"
            "    if (event->type == HYDRA_EVENT_DONE && on->done) {\n"
            "        on->done(call, context);\n"
            "    } else if (event->type == HYDRA_EVENT_MESSAGE && on->message) "
            "{$if_request_stream$\n"
            "        on->message(call, (const $Request$ *)event->message, "
            "context);$if_request_stream$\n"
            "    } else if (event->type == HYDRA_EVENT_END && on->end) {$if_request_stream$\n"
            "        on->end(call, context);$if_request_stream$\n"
            "    } else if (event->type == HYDRA_EVENT_WRITABLE && on->writable) "
            "{$if_reply_stream$\n"
            "        on->writable(call, context);$if_reply_stream$\n"
            "    } else if (event->type == HYDRA_EVENT_CANCELLED && on->cancelled) {\n"
            "        on->cancelled(call, event->status, context);\n"
            "    }\n"
            "}\n",
    },
    {
        .name = "$P$_listen",
        .kinds = ANY_KIND,
        .comment = "Asks for the call's events, at most once. `events` is copied.",
        .signature = "void $P$_listen($P$_call *call, const $P$_events *events, void *context)",
        .body = "    const hydra_listener listener = {\n"
                "        .dispatch = notify_handler__$P$,\n"
                "        .callbacks = events,\n"
                "        .callbacks_size = sizeof *events,\n"
                "        .context = context,\n"
                "        .takes_messages = events && events->message,$if_request_stream$\n"
                "    };\n"
                "    hydra_stub_listen(call->base, &listener);\n",
    },

    /* ---- For clients ---- */
    {
        .name = "$P$",
        .kinds = UNARY,
        .comment = "Waits for the reply, which the caller frees with hydra_message_free(). NULL on "
                   "failure.",
        .signature = "$Reply$ *$P$(hydra_channel *channel, const $Request$ *request, "
                     "const hydra_call_options *options, hydra_status *status)",
        .attribute = MUST_USE,
        .body = "    return ($Reply$ *)hydra_stub_call(channel, &$P$_method, $any_request$, "
                "options, sizeof(hydra_call_options), status);\n",
    },
    {
        .name = "$P$_callback",
        .kinds = UNARY,
        .comment = "`reply` is NULL on failure. It and `status` are borrowed until this returns.",
        .in_header = "typedef void $P$_callback(const $Reply$ *reply, const hydra_status *status, "
                     "void *context);\n",
    },
    {
        .name = "notify_client__$P$",
        .kinds = UNARY,
        .in_source = "static void notify_client__$P$(hydra_call *base, const hydra_event *event, "
                     "const void *callbacks, void *context) {\n"
                     "    $P$_callback *const *callback = callbacks;\n"
                     "    (void)base;\n"
                     "    if (event->type == HYDRA_EVENT_DONE && *callback) {\n"
                     "        (*callback)((const $Reply$ *)event->message, event->status, "
                     "context);\n"
                     "    }\n"
                     "}\n",
    },
    {
        .name = "$P$_async",
        .kinds = UNARY,
        .comment = "Copies the request. `callback` runs exactly once if this returns true, else "
                   "never.",
        .signature = "bool $P$_async(hydra_channel *channel, const $Request$ *request, "
                     "const hydra_call_options *options, $P$_callback *callback, void *context, "
                     "hydra_status *status)",
        .attribute = MUST_USE,
        .body = "    const hydra_listener listener = {\n"
                "        .dispatch = notify_client__$P$,\n"
                "        .callbacks = &callback,\n"
                "        .callbacks_size = sizeof callback,\n"
                "        .context = context,\n"
                "    };\n"
                "    return hydra_stub_call_async(channel, &$P$_method, $any_request$, &listener, "
                "options, sizeof(hydra_call_options), status);\n",
    },
    {
        .name = "$P$_stream",
        .kinds = ANY_STREAM,
        .comment = "A client's call, valid until it is closed or destroyed. See <hydra/call.h>.",
        .in_header = "typedef struct $P$_stream {\n"
                     "    hydra_call *base;\n"
                     "} $P$_stream;\n",
    },
    {
        .name = "$P$",
        .kinds = ANY_STREAM,
        .comment = "Opens a stream for blocking use, which the caller must close. NULL on failure; "
                   "the\nfunctions below accept that, so one check at the close is enough.",
        .signature = "$P$_stream *$P$(hydra_channel *channel, $request_parameter$"
                     "const hydra_call_options *options, hydra_status *status)",
        .attribute = MUST_USE,
        .body = "    return ($P$_stream *)hydra_stub_open(channel, &$P$_method, $any_request$, "
                "NULL, options, sizeof(hydra_call_options), status);\n",
    },
    {
        .name = "$P$_write",
        .kinds = REQUEST_STREAM,
        .comment = "Sends a copy and never blocks. Any thread.",
        .signature = "hydra_send_result $P$_write($P$_stream *stream, const $Request$ *request)",
        .body = "    if (!stream) {\n"
                "        return HYDRA_CLOSED;\n"
                "    }\n"
                "    return hydra_stub_send(stream->base, (const ProtobufCMessage *)request);\n",
    },
    {
        .name = "$P$_write_wait",
        .kinds = REQUEST_STREAM,
        .comment = "Waits for room, then sends a copy. False if the call is over.",
        .signature = "bool $P$_write_wait($P$_stream *stream, const $Request$ *request)",
        .body = "    return stream && hydra_stub_send_wait(stream->base, "
                "(const ProtobufCMessage *)request);\n",
    },
    {
        .name = "$P$_read",
        .kinds = REPLY_STREAM,
        .comment = "Waits for a reply, which lives until the next read or the close. NULL after "
                   "the last\none, or if the call has failed.",
        .signature = "const $Reply$ *$P$_read($P$_stream *stream)",
        .attribute = MUST_USE,
        .body = "    return (const $Reply$ *)hydra_stub_receive(stream ? stream->base : NULL);\n",
    },
    {
        .name = "$P$_close",
        .kinds = REPLY_STREAM,
        .comment = "Drops unread replies, waits for the status and frees the stream. True on "
                   "success.",
        .signature = "bool $P$_close($P$_stream *stream, hydra_status *status)",
        .attribute = MUST_USE,
        .body = "    return hydra_stub_close(stream ? stream->base : NULL, NULL, status);\n",
    },
    {
        .name = "$P$_close",
        .kinds = CLIENT_STREAMING,
        .comment = "Ends the requests, waits for the reply and frees the stream. The caller frees "
                   "the\nreply with hydra_message_free(). NULL on failure.",
        .signature = "$Reply$ *$P$_close($P$_stream *stream, hydra_status *status)",
        .attribute = MUST_USE,
        .body = "    ProtobufCMessage *reply = NULL;\n"
                "    if (!hydra_stub_close(stream ? stream->base : NULL, &reply, status)) {\n"
                "        return NULL;\n"
                "    }\n"
                "    return ($Reply$ *)reply;\n",
    },
    {
        .name = "$P$_destroy",
        .kinds = ANY_STREAM,
        .comment = "Gives up the stream without waiting, and cancels it if it is still open.",
        .signature = "void $P$_destroy($P$_stream *stream)",
        .body = "    hydra_call_destroy(stream ? stream->base : NULL);\n",
    },
    {
        .name = "$P$_callbacks",
        .kinds = ANY_STREAM,
        .comment = "NULL members are skipped. What a callback is given is borrowed until it "
                   "returns.\n`done` comes last, exactly once.",
        .in_header = "typedef struct $P$_callbacks {\n"
                     "    void (*message)($P$_stream *stream, const $Reply$ *reply, "
                     "void *context);$if_reply_stream$\n"
                     "    void (*writable)($P$_stream *stream, void *context);$if_request_stream$\n"
                     "    void (*done)($P$_stream *stream, const hydra_status *status, "
                     "void *context);$if_reply_stream$\n"
                     "    void (*done)($P$_stream *stream, const $Reply$ *reply, "
                     "const hydra_status *status, void *context);$if_one_reply$\n"
                     "} $P$_callbacks;\n",
    },
    {
        .name = "notify_client__$P$",
        .kinds = ANY_STREAM,
        .in_source =
            "static void notify_client__$P$(hydra_call *base, const hydra_event *event, "
            "const void *callbacks, void *context) {\n"
            "    $P$_stream *stream = ($P$_stream *)base;\n"
            "    const $P$_callbacks *on = callbacks;\n"
            "    if (event->type == HYDRA_EVENT_DONE && on->done) {\n"
            "        on->done(stream, event->status, context);$if_reply_stream$\n"
            "        on->done(stream, (const $Reply$ *)event->message, event->status, "
            "context);$if_one_reply$\n"
            "    } else if (event->type == HYDRA_EVENT_MESSAGE && on->message) {$if_reply_stream$\n"
            "        on->message(stream, (const $Reply$ *)event->message, "
            "context);$if_reply_stream$\n"
            "    } else if (event->type == HYDRA_EVENT_WRITABLE && on->writable) "
            "{$if_request_stream$\n"
            "        on->writable(stream, context);$if_request_stream$\n"
            "    }\n"
            "}\n",
    },
    {
        .name = "$P$_async",
        .kinds = ANY_STREAM,
        .comment =
            "Opens a stream that reports to a copy of `callbacks`. The caller must give it "
            "up with\nthe _destroy function. On failure it returns NULL and no callback runs.",
        .signature = "$P$_stream *$P$_async(hydra_channel *channel, $request_parameter$"
                     "const hydra_call_options *options, const $P$_callbacks *callbacks, "
                     "void *context, hydra_status *status)",
        .attribute = MUST_USE,
        .body = "    const hydra_listener listener = {\n"
                "        .dispatch = notify_client__$P$,\n"
                "        .callbacks = callbacks,\n"
                "        .callbacks_size = sizeof *callbacks,\n"
                "        .context = context,\n"
                "        .takes_messages = callbacks && callbacks->message,$if_reply_stream$\n"
                "    };\n"
                "    return ($P$_stream *)hydra_stub_open(channel, &$P$_method, $any_request$, "
                "&listener, options, sizeof(hydra_call_options), status);\n",
    },
};

const size_t stub_part_count = sizeof stub_parts / sizeof *stub_parts;
