/* Computation.WatchJob: streams recorded results from the store, as fast as the caller reads. */
#include <inttypes.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "manager/services/services.h"

typedef struct watcher {
    LIST_ENTRY(watcher) link;
    manager *manager;
    hydra_v1_computation_watch_job_call *call; /* NULL once finished */
    int64_t job;
    bool keep_order;
    bool is_full;

    int64_t sent_tasks;
    task_result result; /* the one being sent, if its outcome is set */
    int64_t sent_bytes; /* of its output, and then its error output */
} watcher;

static void end_watch(watcher *watcher, const hydra_status *status) {
    if (status->code == HYDRA_OK) {
        hydra_call_finish(watcher->call->base);
    } else {
        fail_call(watcher->call->base, status);
    }
    watcher->call = NULL;
}

static bool get_result(watcher *watcher, int64_t position, hydra_status *status) {
    return store_get_result(watcher->manager->store, watcher->job, position, watcher->keep_order,
                            &watcher->result, status);
}

/* Returns false if there is none yet, or if it has ended the watch. */
static bool load_next_result(watcher *watcher) {
    /* The job is read first: if it had ended by then, no result can be still to come. */
    Hydra__V1__Job job;
    hydra_status status;
    if (!store_get_job(watcher->manager->store, watcher->job, &job, &status)) {
        end_watch(watcher, &status);
        return false;
    }
    if (get_result(watcher, watcher->sent_tasks + 1, &status)) {
        return true;
    }
    if (status.code != HYDRA_NOT_FOUND) {
        end_watch(watcher, &status);
    } else if (job.state == HYDRA__V1__JOB__STATE__CANCELLED) {
        hydra_status_set(&status, HYDRA_ABORTED, "job %" PRId64 " was cancelled", job.id);
        end_watch(watcher, &status);
    } else if (job.state != HYDRA__V1__JOB__STATE__ACTIVE) {
        end_watch(watcher, &(hydra_status){HYDRA_OK, ""});
    }
    return false;
}

/* Fills `pieces` from `buffer` with the next chunk's share of each stream. */
static bool read_chunk(const watcher *watcher, uint8_t buffer[OUTPUT_CHUNK_BYTES],
                       ProtobufCBinaryData pieces[OUTPUT_STREAM_COUNT], hydra_status *status) {
    const task_output *output = &watcher->result.output;
    int64_t skip = watcher->sent_bytes;
    int64_t used = 0;
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        int64_t offset = skip < output->size_bytes[stream] ? skip : output->size_bytes[stream];
        int64_t left = output->size_bytes[stream] - offset;
        int64_t size = left < OUTPUT_CHUNK_BYTES - used ? left : OUTPUT_CHUNK_BYTES - used;
        pieces[stream] = (ProtobufCBinaryData){(size_t)size, buffer + used};
        if (!store_read_output(watcher->manager->store, output, stream, offset, pieces[stream],
                               status)) {
            return false;
        }
        skip -= offset;
        used += size;
    }
    return true;
}

/* Returns whether there may be room for another. */
static bool send_chunk(watcher *watcher) {
    uint8_t buffer[OUTPUT_CHUNK_BYTES];
    ProtobufCBinaryData pieces[OUTPUT_STREAM_COUNT];
    hydra_status status;
    if (!read_chunk(watcher, buffer, pieces, &status)) {
        end_watch(watcher, &status);
        return false;
    }
    task_result *result = &watcher->result;
    Hydra__V1__TaskEvent event = HYDRA__V1__TASK_EVENT__INIT;
    event.output = pieces[STANDARD_OUTPUT];
    event.error_output = pieces[STANDARD_ERROR];
    event.task_id = result->output.attempt.task;
    size_t size = event.output.len + event.error_output.len;
    bool is_last = size < OUTPUT_CHUNK_BYTES;
    Hydra__V1__WatchPlace place = HYDRA__V1__WATCH_PLACE__INIT;
    place.after = watcher->sent_tasks + is_last;
    place.output_bytes = is_last ? 0 : watcher->sent_bytes + (int64_t)size;
    event.place = &place;
    Hydra__V1__Result recorded = HYDRA__V1__RESULT__INIT;
    if (is_last) {
        recorded.task = recorded.task_id = event.task_id;
        recorded.outcome = result->outcome;
        recorded.entry = text_as_bytes(result->entry);
        recorded.node = result->node;
        recorded.attempt = result->output.attempt.number;
        event.result = &recorded;
    }
    if (hydra_v1_computation_watch_job_send(watcher->call, &event) != HYDRA_SENT) {
        watcher->is_full = true;
        return false;
    }
    watcher->sent_bytes = is_last ? 0 : watcher->sent_bytes + (int64_t)size;
    if (is_last) {
        watcher->sent_tasks++;
        task_result_free(result);
    }
    return true;
}

static void pump(watcher *watcher) {
    bool more = watcher->call && !watcher->is_full;
    while (more) {
        more = (watcher->result.outcome || load_next_result(watcher)) && send_chunk(watcher);
    }
}

void watchers_wake(manager *manager, int64_t job) {
    for (watcher *next = LIST_FIRST(&manager->watchers); next; next = LIST_NEXT(next, link)) {
        if (next->job == job) {
            pump(next);
        }
    }
}

void watchers_end_all(manager *manager, const char *reason) {
    hydra_status status;
    hydra_status_set(&status, HYDRA_UNAVAILABLE, "%s", reason);
    for (watcher *next = LIST_FIRST(&manager->watchers); next; next = LIST_NEXT(next, link)) {
        if (next->call) {
            end_watch(next, &status);
        }
    }
}

static void on_writable(hydra_v1_computation_watch_job_call *call, void *context) {
    (void)call;
    watcher *watcher = context;
    watcher->is_full = false;
    pump(watcher);
}

static void on_cancelled(hydra_v1_computation_watch_job_call *call, const hydra_status *reason,
                         void *context) {
    (void)call;
    watcher *watcher = context;
    if (watcher->call) {
        end_watch(watcher, reason);
    }
}

static void on_done(hydra_v1_computation_watch_job_call *call, void *context) {
    (void)call;
    watcher *watcher = context;
    LIST_REMOVE(watcher, link);
    task_result_free(&watcher->result);
    free(watcher);
}

void handle_watch_job(hydra_v1_computation_watch_job_call *call,
                      const Hydra__V1__WatchJobRequest *request, void *state) {
    static const hydra_v1_computation_watch_job_events events = {
        .writable = on_writable, .cancelled = on_cancelled, .done = on_done};
    manager *manager = state;
    Hydra__V1__Job job;
    if (!accept_job(manager, call->base, request->job_id, &job)) {
        return;
    }
    watcher *watcher = allocate(1, sizeof *watcher);
    *watcher = (struct watcher){
        .manager = manager,
        .call = call,
        .job = job.id,
        .keep_order = request->keep_order,
        .sent_tasks = request->place ? request->place->after : 0,
        .sent_bytes = request->place ? request->place->output_bytes : 0,
    };
    LIST_INSERT_HEAD(&manager->watchers, watcher, link);
    hydra_v1_computation_watch_job_listen(call, &events, watcher);
    pump(watcher);
}
