/*
 * Fetching an archive. A fetch asks for what its draft lacks until that is nothing, and listens to
 * a multicast instead when the manager suggests one. So repairing a multicast's gaps, falling back
 * from it and carrying on after a lost connection are all the same thing.
 */
#include "node/cache/fetch.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/multicast/packet.h"
#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "hydra/v1/storage.hydra.h"
#include "node/cache/layout.h"
#include "node/cache/multicast_listener.h"

#define MOST_MULTICASTS 4

/* After multicast has failed to reach the node, it is not tried for this long. */
#define MULTICAST_REST_MS (10 * 60 * MS_PER_SECOND)

/* One GetArchive call. */
typedef struct download {
    fetch *fetch; /* NULL once it is dropped, and only waits for its stream's end */
    hydra_v1_storage_get_archive_stream *stream;
    Hydra__V1__ByteRange *gaps; /* each shrinks from the front as it is filled */
    size_t gap_count;
    size_t next_gap;
} download;

struct fetch {
    LIST_ENTRY(fetch) link;
    node *node;
    Hydra__V1__ArchiveName archive;
    char *file;
    fetch_callback *done;
    void *context;
    draft *draft; /* NULL until the size is known */

    /* It waits for one of these three. */
    struct event *timer;
    download *download;
    listener *listener;

    int failures;
    int multicasts_left;
    uint32_t missing_at_invitation;
    uint32_t multicast_block_count;
};

static void drop_download(fetch *fetch) {
    if (fetch->download) {
        fetch->download->fetch = NULL;
        hydra_call_cancel(fetch->download->stream->base);
        fetch->download = NULL;
    }
}

void fetch_abandon(fetch *fetch) {
    if (!fetch) {
        return;
    }
    LIST_REMOVE(fetch, link);
    drop_download(fetch);
    listener_abandon(fetch->listener);
    draft_destroy(fetch->draft);
    event_free(fetch->timer);
    free(fetch->archive.digest);
    free(fetch->file);
    free(fetch);
}

static void finish(fetch *fetch, const hydra_status *status) {
    fetch_callback *done = fetch->done;
    void *context = fetch->context;
    fetch_abandon(fetch);
    done(status, context);
}

static void fail_on_file(fetch *fetch, hydra_status *status) {
    status->code = status->code == HYDRA_RESOURCE_EXHAUSTED ? status->code : HYDRA_UNAVAILABLE;
    finish(fetch, status);
}

static void fail_on_damage(fetch *fetch) {
    hydra_status status;
    hydra_status_set(&status, HYDRA_DATA_LOSS,
                     "the manager's file archives/%" PRId64
                     "-%s is damaged: remove it, and submit the job again",
                     fetch->archive.owner, fetch->archive.digest);
    finish(fetch, &status);
}

/* Makes sure of a draft. If it returns false, the fetch has finished. */
static bool learn_size(fetch *fetch, int64_t size_bytes) {
    if (size_bytes <= 0 || size_bytes > ARCHIVE_MAX_BYTES ||
        (fetch->draft && size_bytes != draft_size_bytes(fetch->draft))) {
        fail_on_damage(fetch);
        return false;
    }
    if (fetch->draft) {
        return true;
    }
    char *name = format_text("%s" DRAFT_SUFFIX, fetch->file);
    hydra_status status;
    fetch->draft = draft_create(name, size_bytes, &status);
    free(name);
    if (!fetch->draft) {
        fail_on_file(fetch, &status);
        return false;
    }
    return true;
}

/* ---- By multicast ---- */

/* A multicast lasts a whole lap, which is a poor way to get a small remainder. */
static bool wants_multicast(const fetch *fetch) {
    const node *node = fetch->node;
    return !node->options->refuses_multicast && fetch->multicasts_left > 0 &&
           monotonic_ms() >= node->multicast_resumes_ms &&
           (!fetch->draft ||
            draft_missing_blocks(fetch->draft) > blocks_in(draft_size_bytes(fetch->draft)) / 2);
}

static draft *on_invited(int64_t size_bytes, void *context) {
    fetch *fetch = context;
    if (!learn_size(fetch, size_bytes)) {
        return NULL;
    }
    fetch->missing_at_invitation = draft_missing_blocks(fetch->draft);
    return fetch->draft;
}

static void on_multicast_done(const hydra_status *status, void *context) {
    fetch *fetch = context;
    fetch->listener = NULL;
    if (fetch->missing_at_invitation > 0) {
        fetch->multicast_block_count +=
            fetch->missing_at_invitation - draft_missing_blocks(fetch->draft);
        fetch->missing_at_invitation = 0;
    }
    if (status->code != HYDRA_OK) {
        log_info("left the multicast of %.12s: %s", fetch->archive.digest, status->message);
    }
    if (status->code == HYDRA_FAILED_PRECONDITION) {
        fetch->node->multicast_resumes_ms = monotonic_ms() + MULTICAST_REST_MS;
    } else if (status->code == HYDRA_ABORTED) {
        fetch->multicasts_left = 0;
    }
    timer_start(fetch->timer, 0);
}

static void join_multicast(fetch *fetch) {
    static const listener_events events = {.invited = on_invited, .done = on_multicast_done};
    drop_download(fetch);
    event_del(fetch->timer);
    fetch->multicasts_left--;
    fetch->listener = listener_start(fetch->node, &fetch->archive, &events, fetch);
    if (!fetch->listener) {
        timer_start(fetch->timer, 0);
    }
}

static void offer_multicast(hydra_v1_node_storage_offer_multicast_call *call,
                            const Hydra__V1__ArchiveName *name, void *state) {
    const node *node = state;
    fetch *fetch = LIST_FIRST(&node->fetches);
    while (fetch &&
           (fetch->archive.owner != name->owner || strcmp(fetch->archive.digest, name->digest))) {
        fetch = LIST_NEXT(fetch, link);
    }
    if (fetch && !fetch->listener && wants_multicast(fetch)) {
        join_multicast(fetch);
    }
    Hydra__V1__OfferMulticastResponse reply = HYDRA__V1__OFFER_MULTICAST_RESPONSE__INIT;
    reply.will_join = fetch && fetch->listener;
    hydra_v1_node_storage_offer_multicast_reply(call, &reply);
}

/* ---- By unicast ---- */

static bool fill_gaps(download *download, ProtobufCBinaryData data, hydra_status *status) {
    while (data.len > 0 && download->next_gap < download->gap_count) {
        Hydra__V1__ByteRange *gap = &download->gaps[download->next_gap];
        size_t size_bytes =
            (int64_t)data.len < gap->size_bytes ? data.len : (size_t)gap->size_bytes;
        if (!draft_write(download->fetch->draft, gap->offset_bytes,
                         (ProtobufCBinaryData){size_bytes, data.data}, status)) {
            return false;
        }
        gap->offset_bytes += (int64_t)size_bytes;
        gap->size_bytes -= (int64_t)size_bytes;
        download->next_gap += gap->size_bytes == 0;
        data = (ProtobufCBinaryData){data.len - size_bytes, data.data + size_bytes};
    }
    return true;
}

static void on_piece(hydra_v1_storage_get_archive_stream *stream,
                     const Hydra__V1__GetArchiveResponse *piece, void *context) {
    (void)stream;
    download *download = context;
    fetch *fetch = download->fetch;
    if (!fetch || !learn_size(fetch, piece->size_bytes)) {
        return;
    }
    if (download->gap_count == 0) {
        download->gap_count = draft_list_gaps(fetch->draft, download->gaps, 1);
    }
    fetch->failures = 0;
    hydra_status status;
    if (piece->suggests_multicast) {
        join_multicast(fetch);
    } else if (!fill_gaps(download, piece->data, &status)) {
        fail_on_file(fetch, &status);
    }
}

/* A manager that has just started refuses until it has learnt what this node is running. */
static bool may_pass(hydra_code code) {
    return code == HYDRA_UNAVAILABLE || code == HYDRA_CANCELLED ||
           code == HYDRA_PERMISSION_DENIED || code == HYDRA_RESOURCE_EXHAUSTED;
}

static void on_call_done(hydra_v1_storage_get_archive_stream *stream, const hydra_status *status,
                         void *context) {
    download *download = context;
    fetch *fetch = download->fetch;
    bool is_whole = download->gap_count > 0 && download->next_gap == download->gap_count;
    hydra_call_destroy(stream->base);
    free(download->gaps);
    free(download);
    if (!fetch) {
        return;
    }
    fetch->download = NULL;
    if (is_whole) {
        timer_start(fetch->timer, 0);
    } else if (may_pass(status->code)) {
        timer_start(fetch->timer, backoff_ms(&fetch->failures));
    } else if (status->code == HYDRA_OK || status->code == HYDRA_OUT_OF_RANGE) {
        fail_on_damage(fetch);
    } else {
        finish(fetch, status);
    }
}

/* After its first multicast, a fetch joins another only when a second node has started one. */
static void start_download(fetch *fetch) {
    static const hydra_v1_storage_get_archive_callbacks callbacks = {.message = on_piece,
                                                                     .done = on_call_done};
    size_t most_gaps = fetch->draft ? STORAGE_MAX_RANGES : 1;
    download *download = allocate(1, sizeof *download);
    download->fetch = fetch;
    download->gaps = allocate(most_gaps, sizeof *download->gaps);
    download->gap_count =
        fetch->draft ? draft_list_gaps(fetch->draft, download->gaps, most_gaps) : 0;

    Hydra__V1__GetArchiveRequest request = HYDRA__V1__GET_ARCHIVE_REQUEST__INIT;
    request.archive = &fetch->archive;
    request.accepts_multicast = fetch->multicasts_left == MOST_MULTICASTS && wants_multicast(fetch);
    request.ranges = allocate(most_gaps, sizeof *request.ranges);
    for (; request.n_ranges < download->gap_count; request.n_ranges++) {
        request.ranges[request.n_ranges] = &download->gaps[request.n_ranges];
    }
    download->stream = hydra_v1_storage_get_archive_async(fetch->node->channel, &request, NULL,
                                                          &callbacks, download, NULL);
    free(request.ranges);
    if (download->stream) {
        fetch->download = download;
    } else {
        free(download->gaps);
        free(download);
        timer_start(fetch->timer, backoff_ms(&fetch->failures));
    }
}

/* ---- Checking ---- */

/* Any node in a multicast has its key, so only what came over RPC convicts the manager. */
static void start_afresh(fetch *fetch) {
    log_warning("archive %s does not match its digest after a multicast, and is fetched again",
                fetch->archive.digest);
    draft_destroy(fetch->draft);
    fetch->draft = NULL;
    fetch->multicast_block_count = 0;
    fetch->multicasts_left = 0;
    timer_start(fetch->timer, 0);
}

static void keep(fetch *fetch) {
    hydra_status status = {0};
    if (!draft_keep(fetch->draft, fetch->file, &status)) {
        fail_on_file(fetch, &status);
        return;
    }
    if (fetch->multicast_block_count > 0) {
        log_info("fetched %.12s: %" PRIu32 " of its %" PRIu32 " blocks came by multicast",
                 fetch->archive.digest, fetch->multicast_block_count,
                 blocks_in(draft_size_bytes(fetch->draft)));
    }
    finish(fetch, &status);
}

static void check_some(fetch *fetch) {
    hydra_digest found = {0};
    hydra_status status;
    if (!draft_hash_some(fetch->draft, &found, &status)) {
        fail_on_file(fetch, &status);
    } else if (!found.text[0]) {
        timer_start(fetch->timer, 0);
    } else if (!strcmp(found.text, fetch->archive.digest)) {
        keep(fetch);
    } else if (fetch->multicast_block_count > 0) {
        start_afresh(fetch);
    } else {
        fail_on_damage(fetch);
    }
}

/* ---- The interface ---- */

static void on_timer(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    fetch *fetch = context;
    if (fetch->draft && draft_missing_blocks(fetch->draft) == 0) {
        check_some(fetch);
    } else {
        start_download(fetch);
    }
}

fetch *fetch_start(node *node, int64_t owner, const char *digest, const char *file,
                   fetch_callback *done, void *context) {
    fetch *fetch = allocate(1, sizeof *fetch);
    *fetch = (struct fetch){
        .node = node,
        .archive = HYDRA__V1__ARCHIVE_NAME__INIT,
        .file = copy_text(file),
        .done = done,
        .context = context,
        .timer = must(evtimer_new(node->loop.base, on_timer, fetch)),
        .multicasts_left = MOST_MULTICASTS,
    };
    fetch->archive.owner = owner;
    fetch->archive.digest = copy_text(digest);
    LIST_INSERT_HEAD(&node->fetches, fetch, link);
    timer_start(fetch->timer, 0);
    return fetch;
}

void fetches_serve(node *node) {
    static const hydra_v1_node_storage_handlers handlers = {.offer_multicast = offer_multicast};
    hydra_v1_node_storage_serve(node->server, &handlers, node);
}

void fetches_on_attach(node *node) {
    node->multicast_resumes_ms = 0;
    fetch *fetch;
    LIST_FOREACH(fetch, &node->fetches, link) {
        fetch->failures = 0;
        if (evtimer_pending(fetch->timer, NULL)) {
            timer_start(fetch->timer, 0);
        }
    }
}
