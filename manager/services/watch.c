/* Computation.WatchJob: streams output from the store, as fast as the caller reads. */
#include <inttypes.h>
#include <stdio.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "manager/array.h"
#include "manager/attempt.h"
#include "manager/jobs.h"
#include "manager/services/jobs.h"

typedef struct watcher {
    LIST_ENTRY(watcher) link;
    manager *manager;
    hydra_v1_computation_watch_job_call *call; /* NULL once finished */
    const Hydra__V1__WatchJobRequest *request;
    int64_t job;
    Hydra__V1__JobSpec *spec;
    bool is_full;

    Hydra__V1__WatchPlace place;
    task_result result; /* the one being sent, if its outcome is set */
    task_entry entry;
} watcher;

static bool end_watch(watcher *watcher, const hydra_status *status) {
    finish_call(watcher->call->base, status);
    watcher->call = NULL;
    return false;
}

/* ---- One event. Each of these returns whether there may be more to send now ---- */

/* Takes what is left of a stream, as far as the buffer's rest has room for it. */
static bool take_piece(const watcher *watcher, const task_output *output, output_stream stream,
                       int64_t *offset, ProtobufCBinaryData *room, ProtobufCBinaryData *piece,
                       hydra_status *status) {
    int64_t left = output->size_bytes[stream] > *offset ? output->size_bytes[stream] - *offset : 0;
    *piece =
        (ProtobufCBinaryData){left < (int64_t)room->len ? (size_t)left : room->len, room->data};
    *room = (ProtobufCBinaryData){room->len - piece->len, room->data + piece->len};
    *offset += (int64_t)piece->len;
    return store_read_output(watcher->manager->store, output, stream, *offset - (int64_t)piece->len,
                             *piece, status);
}

static bool send_event(watcher *watcher, Hydra__V1__TaskEvent *event,
                       Hydra__V1__WatchPlace *place) {
    event->place = place;
    if (hydra_v1_computation_watch_job_send(watcher->call, event) != HYDRA_SENT) {
        watcher->is_full = true;
        return false;
    }
    watcher->place = *place;
    if (event->result) {
        task_result_free(&watcher->result);
        task_entry_free(&watcher->entry);
    }
    return true;
}

static bool send_output(watcher *watcher, const task_output *output) {
    if (output->extended_id != 0 && watcher->place.attempt_id == output->extended_id) {
        watcher->place.attempt_id = output->attempt_id;
    }
    Hydra__V1__TaskEvent event = HYDRA__V1__TASK_EVENT__INIT;
    Hydra__V1__WatchPlace place = watcher->place;
    event.task_id = array_task_id(watcher->spec, output->task);
    if (place.attempt_id != output->attempt_id) {
        /* A stop can cut the shown task short, and what comes next is then another's. */
        bool is_same_task = !watcher->request->keep_order || output->task == place.after + 1;
        event.starts_again =
            is_same_task && (place.output_bytes > 0 || place.error_output_bytes > 0);
        place.attempt_id = output->attempt_id;
        place.output_bytes = place.error_output_bytes = 0;
    }
    uint8_t buffer[OUTPUT_CHUNK_BYTES];
    ProtobufCBinaryData room = {sizeof buffer, buffer};
    hydra_status status;
    if (!take_piece(watcher, output, STANDARD_OUTPUT, &place.output_bytes, &room, &event.output,
                    &status) ||
        !(watcher->request->omits_error_output ||
          take_piece(watcher, output, STANDARD_ERROR, &place.error_output_bytes, &room,
                     &event.error_output, &status))) {
        return end_watch(watcher, &status);
    }
    if (room.len == 0 || !output->is_recorded) {
        return room.len < sizeof buffer && send_event(watcher, &event, &place);
    }
    Hydra__V1__Result result = describe_result(&watcher->result, watcher->spec, &watcher->entry);
    event.result = &result;
    hydra__v1__watch_place__init(&place);
    place.after = watcher->request->keep_order ? result.task : result.sequence;
    return send_event(watcher, &event, &place);
}

/* It stays with the attempt that it has begun, for as long as that lasts. */
static bool send_live_output(watcher *watcher) {
    const job *job = jobs_find(watcher->manager, watcher->job);
    const task *task = job ? job_find_task(job, watcher->place.after + 1) : NULL;
    const attempt *chosen = task ? LIST_FIRST(&task->attempts) : NULL;
    for (const attempt *each = chosen; each; each = LIST_NEXT(each, task_link)) {
        chosen = each->key.id == watcher->place.attempt_id ? each : chosen;
    }
    return chosen && send_output(watcher, &chosen->output);
}

/* ---- Which task is next ---- */

static bool load_next_result(watcher *watcher, bool passes_over_gaps, hydra_status *status) {
    store *store = watcher->manager->store;
    bool keeps_order = watcher->request->keep_order;
    int64_t after = watcher->place.after;
    if (!store_next_result(store, watcher->job, keeps_order ? BY_TASK : BY_SEQUENCE, after,
                           &watcher->result, status)) {
        return false;
    }
    int64_t task = watcher->result.output.task;
    bool is_loaded = false;
    if (keeps_order && task != after + 1 && !passes_over_gaps) {
        status->code = HYDRA_NOT_FOUND;
    } else {
        is_loaded = find_entry(store, watcher->job, watcher->spec, task, &watcher->entry, status);
    }
    if (!is_loaded) {
        task_result_free(&watcher->result);
    }
    return is_loaded;
}

/* The job is read before the result: if it had ended by then, no result can be still to come. */
static bool find_more(watcher *watcher) {
    hydra_status status;
    job_record job;
    if (load_next_result(watcher, false, &status)) {
        return true;
    }
    if (!find_visible_job(watcher->manager, watcher->call->base, watcher->job, &job, &status)) {
        return end_watch(watcher, &status);
    }
    bool is_final = job.ended_ms != 0 || watcher->request->does_not_wait;
    if (load_next_result(watcher, is_final, &status)) {
        return true;
    }
    if (status.code != HYDRA_NOT_FOUND) {
        return end_watch(watcher, &status);
    }
    if (!is_final) {
        return watcher->request->live && send_live_output(watcher);
    }
    status.code = HYDRA_OK;
    if (job.stop != NOT_STOPPED && !watcher->request->does_not_wait) {
        explain_stop(&job, &status);
    }
    return end_watch(watcher, &status);
}

static void pump(watcher *watcher) {
    for (bool more = watcher->call && !watcher->is_full; more;) {
        more = watcher->result.outcome ? send_output(watcher, &watcher->result.output)
                                       : find_more(watcher);
    }
}

void watchers_wake(manager *manager, int64_t job) {
    rank_watchers_wake(manager, job);
    for (watcher *each = LIST_FIRST(&manager->watchers); each; each = LIST_NEXT(each, link)) {
        if (each->job == job) {
            pump(each);
        }
    }
}

void watchers_show_live_output(manager *manager, int64_t job) {
    rank_watchers_wake(manager, job);
    for (watcher *each = LIST_FIRST(&manager->watchers); each; each = LIST_NEXT(each, link)) {
        if (each->job == job && each->call && each->request->live) {
            pump(each);
        }
    }
}

void watchers_check_access(manager *manager) {
    rank_watchers_check_access(manager);
    for (watcher *each = LIST_FIRST(&manager->watchers); each; each = LIST_NEXT(each, link)) {
        job_record job;
        hydra_status status;
        if (each->call && !find_visible_job(manager, each->call->base, each->job, &job, &status)) {
            end_watch(each, &status);
        }
    }
}

char *watchers_list_jobs(const manager *manager) {
    char *text = NULL;
    size_t size;
    FILE *list = must(open_memstream(&text, &size));
    const char *separator = "";
    fputc('[', list);
    for (const watcher *each = LIST_FIRST(&manager->watchers); each; each = LIST_NEXT(each, link)) {
        fprintf(list, "%s%" PRId64, separator, each->job);
        separator = ",";
    }
    rank_watchers_list_jobs(manager, list, separator);
    fputc(']', list);
    fclose(list);
    return must(text);
}

void watchers_end_all(manager *manager, const hydra_status *reason) {
    rank_watchers_end_all(manager, reason);
    for (watcher *each = LIST_FIRST(&manager->watchers); each; each = LIST_NEXT(each, link)) {
        if (each->call) {
            end_watch(each, reason);
        }
    }
}

/* ---- The call ---- */

static void on_writable(hydra_v1_computation_watch_job_call *call, void *context) {
    (void)call;
    watcher *watcher = context;
    watcher->is_full = false;
    pump(watcher);
}

static void on_cancelled(hydra_v1_computation_watch_job_call *call, const hydra_status *reason,
                         void *context) {
    (void)call;
    end_watch(context, reason);
}

static void on_done(hydra_v1_computation_watch_job_call *call, void *context) {
    (void)call;
    watcher *watcher = context;
    LIST_REMOVE(watcher, link);
    task_result_free(&watcher->result);
    task_entry_free(&watcher->entry);
    hydra_message_free(watcher->spec);
    free(watcher);
}

static bool check_request(const Hydra__V1__WatchJobRequest *request, hydra_status *status) {
    const Hydra__V1__WatchPlace *place = request->place;
    if (place && (place->after < 0 || place->after == INT64_MAX || place->output_bytes < 0 ||
                  place->error_output_bytes < 0)) {
        return hydra_status_set(status, HYDRA_OUT_OF_RANGE, "the place is none that an event gave");
    }
    return !request->live || request->keep_order ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "`live` needs `keep_order`");
}

void handle_watch_job(hydra_v1_computation_watch_job_call *call,
                      const Hydra__V1__WatchJobRequest *request, void *state) {
    static const hydra_v1_computation_watch_job_events events = {
        .writable = on_writable, .cancelled = on_cancelled, .done = on_done};
    manager *manager = state;
    job_record job;
    hydra_status status;
    Hydra__V1__JobSpec *spec =
        check_request(request, &status) &&
                find_visible_job(manager, call->base, request->job_id, &job, &status)
            ? store_get_job_spec(manager->store, job.id, &status)
            : NULL;
    if (!spec) {
        fail_call(call->base, &status);
        return;
    }
    watcher *watcher = allocate(1, sizeof *watcher);
    *watcher = (struct watcher){.manager = manager,
                                .call = call,
                                .request = request,
                                .job = job.id,
                                .spec = spec,
                                .place = HYDRA__V1__WATCH_PLACE__INIT};
    if (request->place) {
        watcher->place = *request->place;
    }
    LIST_INSERT_HEAD(&manager->watchers, watcher, link);
    hydra_v1_computation_watch_job_listen(call, &events, watcher);
    pump(watcher);
}
