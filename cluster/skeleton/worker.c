/* A worker's life: calling its node, and answering batches until it is dismissed. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "cluster/options.h"
#include "cluster/skeleton/answer.h"
#include "hydra/v1/skeleton.hydra.h"

#define FIRST_PAUSE_MS 20
#define LONGEST_PAUSE_MS 1000

typedef struct worker {
    stage_list list;
    answer answer;
    hydra_channel *channel;
    int pause_ms; /* before it calls again */
} worker;

static bool check_stage(const hydra_stage *stage, bool is_last, hydra_status *status) {
    if (!stage->handle) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a stage has no `handle`");
    }
    if (stage->subtotal && !is_last) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "only the last stage may have a `subtotal`");
    }
    return stage->max_workers >= HYDRA_UNLIMITED ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a stage's `max_workers` is negative");
}

static bool read_stages(stage_list *list, const void *stages, size_t count, size_t stage_size,
                        hydra_status *status) {
    if (!stages || count < 1 || count > HYDRA_MAX_STAGES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a worker needs 1 to %d stages",
                                HYDRA_MAX_STAGES);
    }
    list->count = count;
    for (size_t i = 0; i < count; i++) {
        hydra_stage *stage = &list->stages[i];
        if (!hy_cluster_options_read(stage, sizeof *stage, (const char *)stages + i * stage_size,
                                     stage_size, status) ||
            !check_stage(stage, i + 1 == count, status)) {
            return false;
        }
    }
    return true;
}

static void introduce(const stage_list *list, hydra_v1_items_exchange_items_stream *stream) {
    Hydra__V1__Introduction__Stage stages[HYDRA_MAX_STAGES];
    Hydra__V1__Introduction__Stage *pointers[HYDRA_MAX_STAGES];
    for (size_t i = 0; i < list->count; i++) {
        int64_t most = list->stages[i].max_workers;
        pointers[i] = &stages[i];
        hydra__v1__introduction__stage__init(&stages[i]);
        stages[i].max_workers = most > 0 && most <= INT32_MAX ? (int32_t)most : 0;
        stages[i].reduces = list->stages[i].subtotal != NULL;
    }
    Hydra__V1__Introduction introduction = HYDRA__V1__INTRODUCTION__INIT;
    introduction.stages = pointers;
    introduction.n_stages = list->count;
    Hydra__V1__WorkerMessage message = HYDRA__V1__WORKER_MESSAGE__INIT;
    hydra__v1__worker_message__set_introduction(&message, &introduction);
    hydra_v1_items_exchange_items_write_wait(stream, &message);
}

static bool exchange_items(worker *worker, hydra_status *status) {
    hydra_v1_items_exchange_items_stream *stream =
        hydra_v1_items_exchange_items(worker->channel, NULL, status);
    introduce(&worker->list, stream);
    Hydra__V1__WorkerMessage message = HYDRA__V1__WORKER_MESSAGE__INIT;
    hydra__v1__worker_message__set_answer(&message, &worker->answer.message);
    bool is_open = true;
    for (const Hydra__V1__Batch *batch;
         is_open && (batch = hydra_v1_items_exchange_items_read(stream));) {
        worker->pause_ms = FIRST_PAUSE_MS;
        if (!hy_answer_batch(&worker->answer, &worker->list, batch, status)) {
            hydra_v1_items_exchange_items_destroy(stream);
            return false;
        }
        is_open = hydra_v1_items_exchange_items_write_wait(stream, &message);
        hy_answer_clear(&worker->answer);
    }
    return hydra_v1_items_exchange_items_close(stream, status);
}

static bool work_until_dismissed(worker *worker, hydra_status *status) {
    worker->pause_ms = FIRST_PAUSE_MS;
    hydra_status cause;
    while (!exchange_items(worker, &cause)) {
        if (cause.code != HYDRA_ABORTED) {
            return hydra_status_set(status, cause.code, "cannot get items from the node: %s",
                                    cause.message);
        }
        poll(NULL, 0, worker->pause_ms);
        worker->pause_ms =
            2 * worker->pause_ms < LONGEST_PAUSE_MS ? 2 * worker->pause_ms : LONGEST_PAUSE_MS;
    }
    return true;
}

static bool work_for_node(worker *worker, hydra_status *status) {
    const char *socket_file = getenv(WORKER_SOCKET_VARIABLE);
    if (!socket_file) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "this program is a worker, which a node starts for a run "
                                "(" WORKER_SOCKET_VARIABLE " is not set): run its client instead");
    }
    char target[SOCKET_TARGET_SIZE];
    int directory = hy_socket_target(socket_file, target, status);
    if (directory < 0) {
        return false;
    }
    /* A worker ends with its node, so it may wait for one that is busy or suspended. */
    hydra_limits patient = {.handshake_timeout_ms = HYDRA_OFF, .keepalive_interval_ms = HYDRA_OFF};
    worker->channel =
        hydra_channel_open(target, &(hydra_channel_options){.limits = &patient}, status);
    bool ok = worker->channel && work_until_dismissed(worker, status);
    hydra_channel_destroy(worker->channel);
    close(directory);
    return ok;
}

bool hydra_work_sized(const hydra_stage *stages, size_t stage_count, size_t stage_size,
                      void *context, hydra_status *status) {
    worker *worker = calloc(1, sizeof *worker);
    if (!worker) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
    }
    worker->list.context = context;
    bool ok = read_stages(&worker->list, stages, stage_count, stage_size, status) &&
              work_for_node(worker, status);
    free(worker);
    return ok;
}
