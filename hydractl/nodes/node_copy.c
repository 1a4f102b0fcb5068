/* One copy to or from one node. */
#include "hydractl/nodes/node_copy.h"

#include <libgen.h>
#include <string.h>

#include "cluster/program/copy.h"
#include "cluster/program/memory.h"
#include "hydra/v1/copy.hydra.h"

typedef struct conversation {
    hydra_v1_copying_copy_stream *stream; /* NULL once closed */
    bool was_refused;
} conversation;

char *last_component(const char *path) {
    char *whole = copy_text(path);
    const char *last = basename(whole);
    char *name = copy_text(!strcmp(last, "/") || !strcmp(last, "..") ? "." : last);
    free(whole);
    return name;
}

/* The archive's top entry shows in messages, so it has the target's name where there is one. */
static char *name_entry(const char *target) {
    char *name = last_component(target);
    if (strcmp(name, ".")) {
        return name;
    }
    free(name);
    return copy_text("contents");
}

static conversation begin(const node_route *route, Hydra__V1__CopyOrder__Kind kind,
                          const char *path, const char *name, hydra_status *status) {
    Hydra__V1__CopyOrder order = HYDRA__V1__COPY_ORDER__INIT;
    order.kind = kind;
    order.node = (char *)route->node;
    order.path = text_as_bytes(path);
    order.name = text_as_bytes(name);
    Hydra__V1__CopyRequest request = HYDRA__V1__COPY_REQUEST__INIT;
    request.order = &order;
    hydra_call_options options = {.canceller = route->canceller};
    conversation talk = {.stream = hydra_v1_copying_copy(route->manager, &options, status)};
    talk.was_refused = !hydra_v1_copying_copy_write_wait(talk.stream, &request);
    return talk;
}

static bool end(conversation *talk, hydra_status *status) {
    bool ok = hydra_v1_copying_copy_close(talk->stream, status);
    talk->stream = NULL;
    return ok;
}

static bool write_piece(const void *data, size_t size_bytes, void *context, hydra_status *status) {
    conversation *talk = context;
    Hydra__V1__CopyRequest request = HYDRA__V1__COPY_REQUEST__INIT;
    request.data = (ProtobufCBinaryData){size_bytes, (uint8_t *)data};
    talk->was_refused = !hydra_v1_copying_copy_write_wait(talk->stream, &request);
    return !talk->was_refused || hydra_status_set(status, HYDRA_ABORTED, "the copy was ended");
}

bool copy_to_node(const node_route *route, const char *source, const char *target,
                  hydra_status *status) {
    char *name = name_entry(target);
    conversation talk = begin(route, HYDRA__V1__COPY_ORDER__KIND__TO_NODE, target, name, status);
    bool ok =
        (talk.was_refused || copy_send(source, name, (archive_sink){write_piece, &talk}, status) ||
         talk.was_refused) &&
        end(&talk, status);
    hydra_v1_copying_copy_destroy(talk.stream);
    free(name);
    return ok;
}

static ssize_t read_piece(const void **data, void *context, hydra_status *status) {
    conversation *talk = context;
    for (const Hydra__V1__CopyResponse *piece;
         (piece = hydra_v1_copying_copy_read(talk->stream));) {
        if (piece->data.len > 0) {
            *data = piece->data.data;
            return (ssize_t)piece->data.len;
        }
    }
    return end(talk, status) ? 0 : -1;
}

bool copy_from_node(const node_route *route, const char *source, const char *target,
                    hydra_status *status) {
    char *name = name_entry(target);
    conversation talk = begin(route, HYDRA__V1__COPY_ORDER__KIND__FROM_NODE, source, name, status);
    bool ok =
        talk.stream && copy_receive((archive_source){read_piece, &talk}, name, target, status);
    hydra_v1_copying_copy_destroy(talk.stream);
    free(name);
    return ok;
}

bool node_has_directory(const node_route *route, const char *path, bool *has,
                        hydra_status *status) {
    conversation talk = begin(route, HYDRA__V1__COPY_ORDER__KIND__TEST_DIRECTORY, path, "", status);
    *has = end(&talk, status);
    return *has || status->code == HYDRA_OUT_OF_RANGE;
}
