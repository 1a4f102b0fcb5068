/* The client's end of each worker's call: sending it batches, and taking its answers. */
#include <inttypes.h>
#include <stdlib.h>

#include "cluster/skeleton/private.h"

typedef hydra_v1_items_exchange_items_call exchange_call;

typedef struct exchange {
    TAILQ_ENTRY(exchange) link;
    exchange_list *list; /* NULL unless it can be sent a batch */
    hydra_run *run;
    exchange_call *call;
    int64_t task;
    const char *node; /* the call's */
    bool is_introduced;
    bool is_finished;
    workload workload;
} exchange;

static void unlist(exchange *exchange) {
    if (exchange->list) {
        TAILQ_REMOVE(exchange->list, exchange, link);
        exchange->list = NULL;
    }
}

static void relist(exchange *exchange) {
    unlist(exchange);
    exchange->list = &exchange->run->exchanges[exchange->workload.batch_count];
    TAILQ_INSERT_TAIL(exchange->list, exchange, link);
}

/* ---- Sending ---- */

static bool send_batch(exchange *exchange, const batch *batch) {
    hydra_run *run = exchange->run;
    Hydra__V1__Batch message = HYDRA__V1__BATCH__INIT;
    message.stage = (int32_t)batch->stage;
    message.items = run->batch_items;
    message.indexes = run->batch_indexes;
    for (const item *item = batch->items; item; item = item->next) {
        message.items[message.n_items++] = item->bytes;
        message.indexes[message.n_indexes++] = item->index;
    }
    message.item_type = (char *)hy_type_name(run->item_type);
    message.result_type = (char *)hy_type_name(run->options.result_type);
    return hydra_v1_items_exchange_items_send(exchange->call, &message) == HYDRA_SENT;
}

/* Returns whether it had work for the worker. One that cannot take it waits for `writable`. */
static bool feed(exchange *exchange) {
    flow *flow = &exchange->run->flow;
    const batch *batch = hy_flow_assign(flow, &exchange->workload);
    if (batch && send_batch(exchange, batch)) {
        relist(exchange);
    } else if (batch) {
        hy_flow_unassign(flow, &exchange->workload);
        unlist(exchange);
    }
    return batch != NULL;
}

/* Busy workers are topped up as they answer, so a put looks only at idle ones. */
void hy_exchanges_feed(hydra_run *run) {
    const exchange_list *idle = &run->exchanges[0];
    while (!hy_run_has_failed(run) && !TAILQ_EMPTY(idle) && feed(TAILQ_FIRST(idle))) {
    }
}

static void feed_after_event(exchange *exchange) {
    hydra_run *run = exchange->run;
    hy_exchanges_feed(run);
    if (!hy_run_has_failed(run) && exchange->list) {
        feed(exchange);
    }
    if (hy_flow_has_result(&run->flow) || !hy_flow_is_full(&run->flow)) {
        pthread_cond_signal(&run->caller_wakeup);
    }
}

/* ---- Events ---- */

static bool take_message(exchange *exchange, const Hydra__V1__WorkerMessage *message,
                         hydra_status *status) {
    hydra_run *run = exchange->run;
    if (hydra__v1__worker_message__has_answer(message)) {
        return hy_flow_answer(&run->flow, &exchange->workload, message->answer, exchange->node,
                              status);
    }
    if (!hydra__v1__worker_message__has_introduction(message) || exchange->is_introduced) {
        return true;
    }
    exchange->is_introduced = true;
    run->exchange_count++;
    hy_crew_note_call(run, exchange->task);
    return hy_flow_meet(&run->flow, message->introduction, status);
}

static void on_message(exchange_call *call, const Hydra__V1__WorkerMessage *message,
                       void *context) {
    (void)call;
    exchange *exchange = context;
    hydra_run *run = exchange->run;
    if (exchange->is_finished) {
        return;
    }
    hydra_status status;
    pthread_mutex_lock(&run->lock);
    if (!take_message(exchange, message, &status)) {
        hy_run_fail(run, status.code, "a worker on %s: %s", exchange->node, status.message);
    } else if (exchange->is_introduced) {
        relist(exchange);
        feed_after_event(exchange);
    }
    pthread_mutex_unlock(&run->lock);
}

static void on_writable(exchange_call *call, void *context) {
    (void)call;
    exchange *exchange = context;
    pthread_mutex_lock(&exchange->run->lock);
    if (!exchange->is_finished) {
        relist(exchange);
        feed_after_event(exchange);
    }
    pthread_mutex_unlock(&exchange->run->lock);
}

static void blame(exchange *exchange, item *culprit, loss loss) {
    if (loss == LOSS_OF_WORKER) {
        hy_crew_accuse(exchange->run, culprit, exchange->task);
        return;
    }
    hydra_status failure = {0};
    hydra_status_set(&failure, HYDRA_ABORTED,
                     "%d nodes were lost while they had item %" PRId64
                     ", the last of them %s: does it use up their memory?",
                     ITEM_MAX_NODE_LOSSES, culprit->index, exchange->node);
    hy_run_fail_item(exchange->run, culprit, &failure);
}

static void finish(exchange *exchange, loss loss) {
    hydra_run *run = exchange->run;
    if (exchange->is_finished) {
        return;
    }
    pthread_mutex_lock(&run->lock);
    exchange->is_finished = true;
    unlist(exchange);
    run->exchange_count -= exchange->is_introduced;
    item *culprit = hy_flow_recover(&run->flow, &exchange->workload, loss);
    if (culprit) {
        blame(exchange, culprit, loss);
    }
    hy_exchanges_feed(run);
    hy_run_wake_keeper(run);
    pthread_mutex_unlock(&run->lock);
    hydra_call_fail(exchange->call->base, HYDRA_ABORTED, "the client gave its items to others");
}

static void on_end(exchange_call *call, void *context) {
    (void)call;
    finish(context, LOSS_OF_WORKER);
}

static void on_cancelled(exchange_call *call, const hydra_status *reason, void *context) {
    (void)call;
    finish(context, reason->code == HYDRA_CANCELLED ? LOSS_OF_NODE : LOSS_OF_MANAGER);
}

static void on_done(exchange_call *call, void *context) {
    (void)call;
    free(context);
}

static void exchange_items(exchange_call *call, void *state) {
    static const hydra_v1_items_exchange_items_events events = {
        .message = on_message,
        .writable = on_writable,
        .end = on_end,
        .cancelled = on_cancelled,
        .done = on_done,
    };
    exchange *exchange = calloc(1, sizeof *exchange);
    if (!exchange) {
        hydra_call_fail(call->base, HYDRA_ABORTED, "the client is out of memory");
        return;
    }
    const hydra_metadata *metadata = hydra_call_metadata(call->base);
    const char *node = hydra_metadata_get(metadata, WORKER_NODE_KEY, NULL);
    exchange->run = state;
    exchange->call = call;
    exchange->task = hy_metadata_number(metadata, WORKER_TASK_KEY);
    exchange->node = node ? node : "a node";
    hydra_v1_items_exchange_items_listen(call, &events, exchange);
}

void hy_exchanges_serve(hydra_run *run) {
    for (size_t i = 0; i <= BATCHES_PER_WORKER; i++) {
        TAILQ_INIT(&run->exchanges[i]);
    }
    hydra_v1_items_serve(run->server, &(hydra_v1_items_handlers){.exchange_items = exchange_items},
                         run);
}
