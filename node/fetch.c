/* Fetching an archive. Each piece is hashed and written as it comes, so the loop is never held. */
#include "node/fetch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/archive/format.h"
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "hydra/v1/storage.hydra.h"
#include "node/cache_layout.h"

struct fetch {
    node *node;
    Hydra__V1__GetArchiveRequest request;
    char *file;
    char *draft;
    fetch_callback *done; /* NULL once it is over, and only waits for its stream's end */
    void *context;

    struct event *timer;
    int failures;
    hydra_v1_storage_get_archive_stream *stream;
    int fd;
    hasher hasher;
};

void fetch_abandon(fetch *fetch) {
    if (!fetch) {
        return;
    }
    if (fetch->fd >= 0) {
        close(fetch->fd);
        unlink(fetch->draft);
    }
    event_free(fetch->timer);
    hy_hasher_reset(&fetch->hasher);
    free(fetch->request.digest);
    free(fetch->file);
    free(fetch->draft);
    fetch->done = NULL;
    if (fetch->stream) {
        hydra_call_cancel(fetch->stream->base);
    } else {
        free(fetch);
    }
}

static void finish(fetch *fetch, const hydra_status *status) {
    fetch_callback *done = fetch->done;
    void *context = fetch->context;
    fetch_abandon(fetch);
    done(status, context);
}

static void fail_on_file(fetch *fetch) {
    hydra_status status;
    hy_file_error(&status, "write", fetch->draft);
    status.code = status.code == HYDRA_RESOURCE_EXHAUSTED ? status.code : HYDRA_UNAVAILABLE;
    finish(fetch, &status);
}

/* It is not synced: whoever finds it damaged after a crash removes it, and it is fetched again. */
static void keep(fetch *fetch) {
    hydra_digest found;
    hydra_status status = {0};
    if (!hy_hasher_finish(&fetch->hasher, &found, NULL)) {
        out_of_memory();
    }
    if (strcmp(found.text, fetch->request.digest)) {
        hydra_status_set(&status, HYDRA_DATA_LOSS,
                         "the manager's file archives/%" PRId64
                         "-%s is damaged: remove it, and submit the job again",
                         fetch->request.owner, fetch->request.digest);
    } else if (rename(fetch->draft, fetch->file) != 0) {
        fail_on_file(fetch);
        return;
    }
    finish(fetch, &status);
}

static void on_piece(hydra_v1_storage_get_archive_stream *stream,
                     const Hydra__V1__GetArchiveResponse *piece, void *context) {
    (void)stream;
    fetch *fetch = context;
    if (!fetch->done) {
        return;
    }
    if (!hy_hasher_add(&fetch->hasher, piece->data.data, piece->data.len, NULL)) {
        out_of_memory();
    }
    fetch->failures = 0;
    fetch->request.offset_bytes += (int64_t)piece->data.len;
    if (!hy_write_all(fetch->fd, piece->data.data, piece->data.len)) {
        fail_on_file(fetch);
    }
}

/* A manager that has just started refuses until it has learnt what this node is running. */
static bool may_pass(hydra_code code) {
    return code == HYDRA_UNAVAILABLE || code == HYDRA_CANCELLED ||
           code == HYDRA_PERMISSION_DENIED || code == HYDRA_RESOURCE_EXHAUSTED;
}

static void on_call_done(hydra_v1_storage_get_archive_stream *stream, const hydra_status *status,
                         void *context) {
    fetch *fetch = context;
    hydra_call_destroy(stream->base);
    fetch->stream = NULL;
    if (!fetch->done) {
        free(fetch);
    } else if (status->code == HYDRA_OK) {
        keep(fetch);
    } else if (may_pass(status->code)) {
        timer_start(fetch->timer, backoff_ms(&fetch->failures));
    } else {
        finish(fetch, status);
    }
}

static void on_timer(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    static const hydra_v1_storage_get_archive_callbacks callbacks = {.message = on_piece,
                                                                     .done = on_call_done};
    fetch *fetch = context;
    if (fetch->fd < 0) {
        fetch->fd = open(fetch->draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    }
    if (fetch->fd < 0) {
        fail_on_file(fetch);
        return;
    }
    hydra_channel *channel = fetch->node->channel;
    fetch->stream = channel ? hydra_v1_storage_get_archive_async(channel, &fetch->request, NULL,
                                                                 &callbacks, fetch, NULL)
                            : NULL;
    if (!fetch->stream) {
        timer_start(fetch->timer, backoff_ms(&fetch->failures));
    }
}

fetch *fetch_start(node *node, int64_t owner, const char *digest, const char *file,
                   fetch_callback *done, void *context) {
    fetch *fetch = allocate(1, sizeof *fetch);
    *fetch = (struct fetch){
        .node = node,
        .request = HYDRA__V1__GET_ARCHIVE_REQUEST__INIT,
        .file = copy_text(file),
        .draft = format_text("%s" DRAFT_SUFFIX, file),
        .done = done,
        .context = context,
        .timer = must(evtimer_new(node->loop.base, on_timer, fetch)),
        .fd = -1,
    };
    fetch->request.owner = owner;
    fetch->request.digest = copy_text(digest);
    timer_start(fetch->timer, 0);
    return fetch;
}
