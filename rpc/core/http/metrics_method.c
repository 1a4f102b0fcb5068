/* The method behind GET /metrics, which is a call like any other so that `admit` guards it. */
#include <stdlib.h>

#include "rpc/base/status.h"
#include "rpc/core/http/private.h"

static char *write_metrics(const hydra_server *server, hydra_status *status) {
    char *own = hydra_server_metrics(server, status);
    char *more = own && server->metrics ? server->metrics(server->context) : NULL;
    if (!more) {
        return own;
    }
    char *both = malloc(strlen(own) + strlen(more) + 1);
    if (both) {
        stpcpy(stpcpy(both, own), more);
    } else {
        hy_status_out_of_memory(status);
    }
    free(own);
    free(more);
    return both;
}

static void get_metrics(hydra_call *call, const ProtobufCMessage *request, const void *handlers,
                        void *server) {
    (void)request;
    (void)handlers;
    hydra_status status;
    char *text = write_metrics(server, &status);
    if (!text) {
        hydra_call_fail(call, status.code, "%s", status.message);
        return;
    }
    hydra_raw_message reply = HYDRA_RAW_MESSAGE_INIT;
    reply.data = (const uint8_t *)text;
    reply.size_bytes = strlen(text);
    hydra_stub_reply(call, &reply.base);
    free(text);
}

bool hy_http_serve_metrics(hydra_server *server, hydra_status *status) {
    static const hydra_method method = {HYDRA_METRICS_METHOD, &hydra_raw_message_descriptor,
                                        &hydra_raw_message_descriptor, HYDRA_IDEMPOTENT};
    return hy_registry_add_unlisted(server->endpoint->registry,
                                    &(hydra_binding){&method, get_metrics, false}, server) ||
           hy_status_out_of_memory(status);
}
