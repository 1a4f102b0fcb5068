/* The reflection service's stream: an answer for each request, at the pace of the reader. */
#include "rpc/reflection/reflection.h"

#include <stdlib.h>

#include "grpc/reflection/v1alpha/reflection.hydra.h"
#include "rpc/reflection/answer.h"

typedef struct conversation {
    reflection_request *waiting; /* its answer did not fit, so reading is paused */
    bool ended;
    bool finished;
} conversation;

static void finish(reflection_call *call, conversation *conversation, const hydra_status *failure) {
    if (conversation->finished) {
        return;
    }
    conversation->finished = true;
    if (failure) {
        hydra_call_fail(call->base, failure->code, "%s", failure->message);
    } else {
        hydra_call_finish(call->base);
    }
}

static void on_request(reflection_call *call, const reflection_request *request, void *context) {
    conversation *conversation = context;
    if (conversation->finished || hy_reflection_answer(call, request) != HYDRA_FULL) {
        return;
    }
    hydra_status status;
    conversation->waiting = hydra_message_copy(&request->base, &status);
    if (conversation->waiting) {
        hydra_call_pause(call->base);
    } else {
        finish(call, conversation, &status);
    }
}

static void on_writable(reflection_call *call, void *context) {
    conversation *conversation = context;
    if (conversation->finished || !conversation->waiting ||
        hy_reflection_answer(call, conversation->waiting) == HYDRA_FULL) {
        return;
    }
    hydra_message_free(conversation->waiting);
    conversation->waiting = NULL;
    if (conversation->ended) {
        finish(call, conversation, NULL);
    } else {
        hydra_call_resume(call->base);
    }
}

static void on_end(reflection_call *call, void *context) {
    conversation *conversation = context;
    conversation->ended = true;
    if (!conversation->waiting) {
        finish(call, conversation, NULL);
    }
}

static void on_cancelled(reflection_call *call, const hydra_status *reason, void *context) {
    finish(call, context, reason);
}

static void on_done(reflection_call *call, void *context) {
    (void)call;
    conversation *conversation = context;
    hydra_message_free(conversation->waiting);
    free(conversation);
}

static void converse(reflection_call *call, void *state) {
    (void)state;
    static const grpc_reflection_v1_server_reflection_server_reflection_info_events events = {
        .message = on_request,
        .end = on_end,
        .writable = on_writable,
        .cancelled = on_cancelled,
        .done = on_done,
    };
    conversation *conversation = calloc(1, sizeof *conversation);
    if (conversation) {
        grpc_reflection_v1_server_reflection_server_reflection_info_listen(call, &events,
                                                                           conversation);
    } else {
        hydra_call_fail(call->base, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
    }
}

/* v1alpha's messages are v1's under other names, so its method is served with v1's types. */
static const hydra_method alpha_method = {
    .name = "grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
    .request = &grpc__reflection__v1__server_reflection_request__descriptor,
    .reply = &grpc__reflection__v1__server_reflection_response__descriptor,
    .flags = HYDRA_STREAMS_REQUESTS | HYDRA_STREAMS_REPLIES,
};

static void invoke_alpha(hydra_call *call, const ProtobufCMessage *request, const void *handlers,
                         void *state) {
    (void)request;
    (void)handlers;
    converse((reflection_call *)call, state);
}

bool hy_reflection_serve(hydra_server *server, hydra_status *status) {
    static const grpc_reflection_v1_server_reflection_handlers handlers = {
        .server_reflection_info = converse,
    };
    static const hydra_binding alpha = {.method = &alpha_method, .invoke = invoke_alpha};
    hydra_code code = grpc_reflection_v1_server_reflection_serve(server, &handlers, NULL);
    if (code == HYDRA_OK) {
        code = hydra_stub_serve(server, &grpc_reflection_v1alpha_server_reflection_service, &alpha,
                                1, &handlers, sizeof handlers, NULL);
    }
    return code == HYDRA_OK ||
           hydra_status_set(status, code, "cannot add the reflection service: %s",
                            hydra_code_name(code));
}
