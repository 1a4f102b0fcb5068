/* A run as its caller sees it: starting it, putting items, handing over results, and ending it. */
#include <inttypes.h>
#include <stdlib.h>

#include "cluster/connect.h"
#include "cluster/options.h"
#include "cluster/skeleton/private.h"

#define DEFAULT_MAX_QUEUED_BYTES (32 * 1024 * 1024)
#define DEFAULT_CLIENT_TIMEOUT_MS 60000
#define LONGEST_TIMEOUT_MS (365LL * 24 * 60 * 60 * 1000)

/* ---- Starting and ending ---- */

static bool settle_limit(int64_t *limit, int64_t usual, int64_t most, const char *name,
                         hydra_status *status) {
    if (*limit < HYDRA_UNLIMITED) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the run's %s is negative", name);
    }
    if (*limit == 0) {
        *limit = usual;
    } else if (*limit == HYDRA_UNLIMITED || *limit > most) {
        *limit = most;
    }
    return true;
}

static bool settle_options(hydra_run_options *options, hydra_status *status) {
    if (!options->command || !options->command[0]) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "the run has no command: name the worker's program");
    }
    if (options->overdue_ms < HYDRA_OVERDUE_AUTOMATIC || options->overdue_ms > LONGEST_TIMEOUT_MS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "the run's overdue_ms is negative, or over a year");
    }
    if (options->local_fallback && options->overdue_ms == HYDRA_OFF) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "the run's local_fallback needs overdue_ms, which is HYDRA_OFF");
    }
    if (options->local_fallback && options->overdue_ms == 0) {
        options->overdue_ms = HYDRA_OVERDUE_AUTOMATIC;
    }
    return settle_limit(&options->max_workers, RUN_MAX_WORKERS, RUN_MAX_WORKERS, "max_workers",
                        status) &&
           settle_limit(&options->max_queued_bytes, DEFAULT_MAX_QUEUED_BYTES, PTRDIFF_MAX,
                        "max_queued_bytes", status) &&
           settle_limit(&options->client_timeout_ms, DEFAULT_CLIENT_TIMEOUT_MS, LONGEST_TIMEOUT_MS,
                        "client_timeout_ms", status);
}

static hydra_run *create(const hydra_run_options *options, hydra_status *status) {
    hydra_run *run = calloc(1, sizeof *run);
    hydra_canceller *canceller = run ? hydra_canceller_create() : NULL;
    if (!canceller) {
        free(run);
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
        return NULL;
    }
    run->options = *options;
    run->canceller = canceller;
    hy_flow_init(&run->flow);
    run->flow.overdue_ms = options->overdue_ms == HYDRA_OFF ? 0 : options->overdue_ms;
    run->flow.keeps_order = options->keep_order;
    run->flow.max_queued_bytes = (size_t)options->max_queued_bytes;
    pthread_mutex_init(&run->lock, NULL);
    pthread_cond_init(&run->caller_wakeup, NULL);
    pthread_cond_init(&run->keeper_wakeup, NULL);
    return run;
}

static void destroy(hydra_run *run) {
    hy_last_resort_end(run);
    hydra_channel_destroy(run->channel);
    hydra_server_destroy(run->server);
    hydra_canceller_destroy(run->canceller);
    hy_crew_free(run);
    hy_flow_free(&run->flow);
    pthread_cond_destroy(&run->keeper_wakeup);
    pthread_cond_destroy(&run->caller_wakeup);
    pthread_mutex_destroy(&run->lock);
    free(run);
}

/* The server listens nowhere. Its only caller is the manager, whom the channel has verified. */
static bool open_channel(hydra_run *run, const hydra_cluster_options *cluster,
                         hydra_status *status) {
    if (cluster->loop) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a run has threads of its own, and takes no loop");
    }
    run->server =
        hydra_server_create(&(hydra_server_options){.workers = 1, .no_reflection = true}, status);
    if (!run->server) {
        return false;
    }
    hy_exchanges_serve(run);
    run->channel = hy_cluster_connect(cluster, run->server, status);
    return run->channel != NULL;
}

hydra_run *hydra_run_start_sized(const hydra_run_options *options, size_t options_size,
                                 size_t cluster_options_size, hydra_status *status) {
    hydra_run_options chosen;
    hydra_cluster_options cluster;
    if (!hy_cluster_options_read(&chosen, sizeof chosen, options, options_size, status) ||
        !hy_cluster_options_read(&cluster, sizeof cluster, chosen.cluster, cluster_options_size,
                                 status) ||
        !settle_options(&chosen, status)) {
        return NULL;
    }
    hydra_run *run = create(&chosen, status);
    if (!run) {
        return NULL;
    }
    if (hy_last_resort_prepare(run, &cluster, status) && open_channel(run, &cluster, status) &&
        hy_run_submit(run, status) && hy_keeper_start(run, status)) {
        return run;
    }
    if (run->job) {
        hy_run_end_job(run, true);
    }
    destroy(run);
    return NULL;
}

bool hydra_run_finish(hydra_run *run, hydra_status *status) {
    if (!run) {
        return false;
    }
    bool ok = hydra_run_wait(run, HYDRA_UNLIMITED) == 0;
    hy_keeper_stop(run);
    hy_exchanges_end(run);
    hy_run_end_job(run, !ok);
    if (status) {
        *status = ok ? (hydra_status){.code = HYDRA_OK} : run->failure;
    }
    destroy(run);
    return ok;
}

void hydra_run_cancel(hydra_run *run) {
    if (run) {
        pthread_mutex_lock(&run->lock);
        hy_run_fail(run, HYDRA_CANCELLED, "the run was cancelled");
        pthread_mutex_unlock(&run->lock);
    }
}

int64_t hydra_run_job(const hydra_run *run) {
    return run ? run->job : 0;
}

/* ---- Results ---- */

typedef struct delivery {
    const hydra_run_options *options;
    int64_t index;
} delivery;

static void call_with_result(const void *result, void *context) {
    const delivery *delivery = context;
    delivery->options->result(result, delivery->index, delivery->options->context);
}

static bool hand_over(const hydra_run_options *options, const item *item, hydra_status *status) {
    if (item->content == ITEM_FAILURE) {
        *status = *(const hydra_status *)item->bytes.data;
        if (options->failure) {
            options->failure(status, item->index, options->context);
        }
        return options->failure != NULL;
    }
    return item->content == ITEM_ABSORBED || !options->result ||
           hy_with_decoded(options->result_type, item->bytes, call_with_result,
                           &(delivery){options, item->index}, status) ||
           hydra_status_set(status, status->code,
                            "cannot decode the result of item %" PRId64 ": %s", item->index,
                            status->message);
}

/* It lets go of the lock for each callback. */
static void hand_over_results(hydra_run *run) {
    for (item *item; !hy_run_has_failed(run) && (item = hy_flow_take_result(&run->flow));) {
        hy_exchanges_feed(run);
        pthread_mutex_unlock(&run->lock);
        hydra_status status;
        run->is_in_callback = true;
        bool ok = hand_over(&run->options, item, &status);
        run->is_in_callback = false;
        hy_item_free(item);
        pthread_mutex_lock(&run->lock);
        if (!ok) {
            hy_run_fail(run, status.code, "%s", status.message);
        }
    }
}

static int64_t count_left(const hydra_run *run) {
    return hy_run_has_failed(run) ? -1 : run->flow.added_count - run->flow.taken_count;
}

int64_t hydra_run_wait(hydra_run *run, int64_t timeout_ms) {
    if (!run) {
        return -1;
    }
    bool has_deadline = timeout_ms >= 0 && timeout_ms < LONGEST_TIMEOUT_MS;
    int64_t until_us = has_deadline ? hy_monotonic_us() + timeout_ms * US_PER_MS : INT64_MAX;
    pthread_mutex_lock(&run->lock);
    if (run->is_in_callback) {
        hy_run_fail(run, HYDRA_FAILED_PRECONDITION, "a run's callback may not wait for the run");
    }
    do {
        hand_over_results(run);
        run->flow.is_closing = true;
    } while (count_left(run) > 0 && hy_run_sleep(run, &run->caller_wakeup, until_us));
    int64_t left = count_left(run);
    pthread_mutex_unlock(&run->lock);
    return left;
}

/* ---- Items ---- */

static item *make_item(const ProtobufCMessage *message, hydra_status *status) {
    if (!message) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "it is NULL");
        return NULL;
    }
    item *made = calloc(1, sizeof *made);
    if (!made) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
        return NULL;
    }
    made->bytes.data = hydra_message_encode(message, &made->bytes.len, status);
    if (made->bytes.data && made->bytes.len <= ITEM_MAX_BYTES) {
        return made;
    }
    if (made->bytes.data) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                         "it has %zu bytes, and the limit is %d: send large data in `inputs`",
                         made->bytes.len, ITEM_MAX_BYTES);
    }
    hy_item_free(made);
    return NULL;
}

static void add_item(hydra_run *run, item *item, const ProtobufCMessageDescriptor *type) {
    if (run->item_type && run->item_type != type) {
        hy_run_fail(run, HYDRA_INVALID_ARGUMENT, "item %" PRId64 " is a %s, and the others a %s",
                    run->flow.added_count, type->name, run->item_type->name);
    }
    if (hy_run_has_failed(run)) {
        hy_item_free(item);
        return;
    }
    run->item_type = type;
    hy_flow_add(&run->flow, item);
    hy_exchanges_feed(run);
    if (run->flow.added_count == 1) {
        hy_run_wake_keeper(run);
    }
}

bool hydra_run_put(hydra_run *run, const ProtobufCMessage *item) {
    if (!run) {
        return false;
    }
    hydra_status status;
    struct item *made = make_item(item, &status);
    pthread_mutex_lock(&run->lock);
    if (made) {
        add_item(run, made, item->descriptor);
    } else {
        hy_run_fail(run, status.code, "cannot put item %" PRId64 ": %s", run->flow.added_count,
                    status.message);
    }
    while (!run->is_in_callback) {
        hand_over_results(run);
        if (hy_run_has_failed(run) || !hy_flow_is_full(&run->flow)) {
            break;
        }
        hy_run_sleep(run, &run->caller_wakeup, INT64_MAX);
    }
    bool ok = !hy_run_has_failed(run);
    pthread_mutex_unlock(&run->lock);
    return ok;
}

bool hydra_run_put_bytes(hydra_run *run, const void *data, size_t size_bytes) {
    hydra_raw_message item = HYDRA_RAW_MESSAGE_INIT;
    item.data = data;
    item.size_bytes = size_bytes;
    return hydra_run_put(run, &item.base);
}
