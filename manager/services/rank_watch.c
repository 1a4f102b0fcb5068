/* Computation.WatchRanks: streams every rank's output in whole lines, as fast as it is read. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "manager/gangs/gang.h"
#include "manager/jobs.h"
#include "manager/services/jobs.h"

typedef struct rank_progress {
    Hydra__V1__RankPlace place;
    int64_t
        examined_bytes; /* when the streams had so much in all, they had no whole line to send */
} rank_progress;

typedef struct rank_watcher {
    LIST_ENTRY(rank_watcher) link;
    manager *manager;
    hydra_v1_computation_watch_ranks_call *call; /* NULL once finished */
    const Hydra__V1__WatchRanksRequest *request;
    bool is_full;
    int rank_count;
    rank_progress *ranks;
    int next_turn;  /* while they run, the ranks take turns */
    int done_count; /* afterwards each is sent whole */
} rank_watcher;

static bool end_watch(rank_watcher *watcher, const hydra_status *status) {
    finish_call(watcher->call->base, status);
    watcher->call = NULL;
    return false;
}

static bool can_send(const rank_watcher *watcher) {
    return watcher->call && !watcher->is_full;
}

/* ---- One rank ---- */

/* `lines` comes with its buffer. An unfinished line is left, unless it is the last or too long. */
static bool take_lines(store *store, const task_output *output, output_stream stream, bool is_whole,
                       int64_t *offset, ProtobufCBinaryData *lines, hydra_status *status) {
    int64_t left = output->size_bytes[stream] > *offset ? output->size_bytes[stream] - *offset : 0;
    lines->len = left < OUTPUT_CHUNK_BYTES ? (size_t)left : OUTPUT_CHUNK_BYTES;
    if (!store_read_output(store, output, stream, *offset, *lines, status)) {
        return false;
    }
    const uint8_t *newline = memrchr(lines->data, '\n', lines->len);
    bool is_last = is_whole && left <= OUTPUT_CHUNK_BYTES;
    if (!is_last && (newline || lines->len < OUTPUT_CHUNK_BYTES)) {
        lines->len = newline ? (size_t)(newline - lines->data) + 1 : 0;
    }
    *offset += (int64_t)lines->len;
    return true;
}

/* A failed build's log is shown once, from the job's `build_failures`. */
static bool has_only_build_log(const Hydra__V1__Outcome *outcome) {
    return outcome && outcome->kind == HYDRA__V1__OUTCOME__KIND__BUILD_FAILED;
}

/* Returns whether it sent anything. `outcome` is NULL while the rank runs. */
static bool send_lines(rank_watcher *watcher, const task_output *output,
                       const Hydra__V1__Outcome *outcome) {
    rank_progress *progress = &watcher->ranks[output->task - 1];
    Hydra__V1__RankPlace place = progress->place;
    Hydra__V1__RankOutput event = HYDRA__V1__RANK_OUTPUT__INIT;
    int64_t size_bytes = output->size_bytes[STANDARD_OUTPUT] + output->size_bytes[STANDARD_ERROR];
    if (place.attempt_id != output->attempt_id) {
        event.starts_again = place.output_bytes > 0 || place.error_output_bytes > 0;
        place.attempt_id = output->attempt_id;
        place.output_bytes = place.error_output_bytes = 0;
    } else if (!outcome && size_bytes == progress->examined_bytes) {
        return false;
    }
    uint8_t buffers[2][OUTPUT_CHUNK_BYTES];
    event.output.data = buffers[STANDARD_OUTPUT];
    event.error_output.data = buffers[STANDARD_ERROR];
    event.place = &place;
    store *store = watcher->manager->store;
    hydra_status status;
    if (!take_lines(store, output, STANDARD_OUTPUT, outcome, &place.output_bytes, &event.output,
                    &status) ||
        !(has_only_build_log(outcome) ||
          take_lines(store, output, STANDARD_ERROR, outcome, &place.error_output_bytes,
                     &event.error_output, &status))) {
        return end_watch(watcher, &status);
    }
    if (event.output.len + event.error_output.len == 0 && !event.starts_again) {
        *progress = (rank_progress){place, size_bytes};
        return false;
    }
    if (hydra_v1_computation_watch_ranks_send(watcher->call, &event) != HYDRA_SENT) {
        watcher->is_full = true;
        return false;
    }
    *progress = (rank_progress){.place = place};
    return true;
}

static bool send_live(rank_watcher *watcher, const gang *gang, int rank) {
    const attempt *attempt = gang_attempt(gang, rank);
    return attempt && send_lines(watcher, &attempt->output, attempt->outcome);
}

static void send_recorded(rank_watcher *watcher, int rank) {
    task_result result;
    hydra_status status;
    if (store_next_result(watcher->manager->store, watcher->request->job_id, BY_TASK, rank, &result,
                          &status)) {
        while (result.output.task == rank + 1 &&
               send_lines(watcher, &result.output, result.outcome)) {
        }
        task_result_free(&result);
    } else if (status.code != HYDRA_NOT_FOUND) {
        end_watch(watcher, &status);
    }
}

/* ---- All of them ---- */

static void send_in_turns(rank_watcher *watcher, const gang *gang) {
    watcher->done_count = 0;
    for (int silent = 0; silent < watcher->rank_count && can_send(watcher);) {
        silent = send_live(watcher, gang, watcher->next_turn) ? 0 : silent + 1;
        watcher->next_turn = (watcher->next_turn + can_send(watcher)) % watcher->rank_count;
    }
}

static void send_rest(rank_watcher *watcher, const gang *gang) {
    while (can_send(watcher) && watcher->done_count < watcher->rank_count) {
        if (gang && gang->ranks) {
            while (send_live(watcher, gang, watcher->done_count)) {
            }
        } else {
            send_recorded(watcher, watcher->done_count);
        }
        watcher->done_count += can_send(watcher);
    }
    if (can_send(watcher)) {
        end_watch(watcher, &(hydra_status){HYDRA_OK, ""});
    }
}

static void pump(rank_watcher *watcher) {
    int64_t id = watcher->request->job_id;
    const job *job = jobs_find(watcher->manager, id);
    job_record record;
    hydra_status status;
    if (!can_send(watcher)) {
        return;
    }
    if (job && !watcher->request->does_not_wait) {
        send_in_turns(watcher, job->gang);
    } else if (!find_visible_job(watcher->manager, watcher->call->base, id, &record, &status)) {
        end_watch(watcher, &status);
    } else if (record.ended_ms != 0 || watcher->request->does_not_wait) {
        send_rest(watcher, job ? job->gang : NULL);
    }
}

void rank_watchers_wake(manager *manager, int64_t job) {
    for (rank_watcher *each = LIST_FIRST(&manager->rank_watchers); each;
         each = LIST_NEXT(each, link)) {
        if (each->call && each->request->job_id == job) {
            pump(each);
        }
    }
}

void rank_watchers_check_access(manager *manager) {
    for (rank_watcher *each = LIST_FIRST(&manager->rank_watchers); each;
         each = LIST_NEXT(each, link)) {
        job_record job;
        hydra_status status;
        if (each->call &&
            !find_visible_job(manager, each->call->base, each->request->job_id, &job, &status)) {
            end_watch(each, &status);
        }
    }
}

void rank_watchers_list_jobs(const manager *manager, FILE *list, const char *separator) {
    for (const rank_watcher *each = LIST_FIRST(&manager->rank_watchers); each;
         each = LIST_NEXT(each, link)) {
        if (each->call) {
            fprintf(list, "%s%" PRId64, separator, each->request->job_id);
            separator = ",";
        }
    }
}

void rank_watchers_end_all(manager *manager, const hydra_status *reason) {
    for (rank_watcher *each = LIST_FIRST(&manager->rank_watchers); each;
         each = LIST_NEXT(each, link)) {
        if (each->call) {
            end_watch(each, reason);
        }
    }
}

/* ---- The call ---- */

static void on_writable(hydra_v1_computation_watch_ranks_call *call, void *context) {
    (void)call;
    rank_watcher *watcher = context;
    watcher->is_full = false;
    if (watcher->call) {
        pump(watcher);
    }
}

static void on_cancelled(hydra_v1_computation_watch_ranks_call *call, const hydra_status *reason,
                         void *context) {
    (void)call;
    end_watch(context, reason);
}

static void on_done(hydra_v1_computation_watch_ranks_call *call, void *context) {
    (void)call;
    rank_watcher *watcher = context;
    LIST_REMOVE(watcher, link);
    free(watcher->ranks);
    free(watcher);
}

static bool check_request(const Hydra__V1__WatchRanksRequest *request, const job_record *job,
                          hydra_status *status) {
    if (job->gang.rank_count == 0) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "job %" PRId64 " has no ranks: it was not submitted with --mpi",
                                job->id);
    }
    for (size_t i = 0; i < request->n_places; i++) {
        const Hydra__V1__RankPlace *place = request->places[i];
        if (place->rank < 0 || place->rank >= job->gang.rank_count || place->output_bytes < 0 ||
            place->error_output_bytes < 0) {
            return hydra_status_set(status, HYDRA_OUT_OF_RANGE,
                                    "a place is none that an event gave");
        }
    }
    return true;
}

static rank_progress *start_from(const Hydra__V1__WatchRanksRequest *request, int rank_count) {
    rank_progress *ranks = allocate((size_t)rank_count, sizeof *ranks);
    for (int rank = 0; rank < rank_count; rank++) {
        hydra__v1__rank_place__init(&ranks[rank].place);
        ranks[rank].place.rank = rank;
    }
    for (size_t i = 0; i < request->n_places; i++) {
        ranks[request->places[i]->rank].place = *request->places[i];
    }
    return ranks;
}

void handle_watch_ranks(hydra_v1_computation_watch_ranks_call *call,
                        const Hydra__V1__WatchRanksRequest *request, void *state) {
    static const hydra_v1_computation_watch_ranks_events events = {
        .writable = on_writable, .cancelled = on_cancelled, .done = on_done};
    manager *manager = state;
    job_record job;
    hydra_status status;
    if (!find_visible_job(manager, call->base, request->job_id, &job, &status) ||
        !check_request(request, &job, &status)) {
        fail_call(call->base, &status);
        return;
    }
    rank_watcher *watcher = allocate(1, sizeof *watcher);
    *watcher = (rank_watcher){.manager = manager,
                              .call = call,
                              .request = request,
                              .rank_count = job.gang.rank_count,
                              .ranks = start_from(request, job.gang.rank_count)};
    LIST_INSERT_HEAD(&manager->rank_watchers, watcher, link);
    hydra_v1_computation_watch_ranks_listen(call, &events, watcher);
    pump(watcher);
}
