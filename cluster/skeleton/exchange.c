/* The client's end of each worker's call: sending it batches, and taking its answers. */
#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>

#include "cluster/skeleton/overdue.h"
#include "cluster/skeleton/private.h"

#define LEAST_HORSEPOWER 0.001
#define MOST_HORSEPOWER 1000

typedef hydra_v1_items_exchange_items_call exchange_call;

typedef struct exchange {
    TAILQ_ENTRY(exchange) link;
    exchange_list *list; /* NULL unless it can be sent a batch */
    hydra_run *run;
    exchange_call *call;
    int64_t task;
    bool is_introduced;
    bool is_fallback;
    bool must_leave;
    bool is_finished;
    workload workload; /* its `node` is the call's */
} exchange;

static exchange *exchange_of(workload *workload) {
    return (exchange *)((char *)workload - offsetof(exchange, workload));
}

static void unlist(exchange *exchange) {
    if (exchange->list) {
        TAILQ_REMOVE(exchange->list, exchange, link);
        exchange->list = NULL;
    }
}

static void relist(exchange *exchange) {
    unlist(exchange);
    if (!exchange->must_leave) {
        exchange->list = &exchange->run->exchanges[exchange->workload.batch_count];
        TAILQ_INSERT_TAIL(exchange->list, exchange, link);
    }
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
    message.rank = (int32_t)exchange->workload.rank;
    message.group_size = (int32_t)run->flow.worker_count;
    message.item_type = (char *)hy_type_name(run->item_type);
    message.result_type = (char *)hy_type_name(run->options.result_type);
    return hydra_v1_items_exchange_items_send(exchange->call, &message) == HYDRA_SENT;
}

/* A worker that cannot take it waits for `writable`. */
static void hand_out(exchange *exchange, const batch *batch) {
    if (send_batch(exchange, batch)) {
        relist(exchange);
    } else {
        hy_flow_unassign(&exchange->run->flow, &exchange->workload);
        unlist(exchange);
    }
}

static void feed(exchange *exchange) {
    if (exchange->is_fallback && !exchange->run->is_stranded) {
        return;
    }
    const batch *batch =
        hy_flow_assign(&exchange->run->flow, &exchange->workload, hy_monotonic_us());
    if (batch) {
        hand_out(exchange, batch);
    }
}

/* Busy workers are topped up as they answer, so a put looks only at idle ones. */
void hy_exchanges_feed(hydra_run *run) {
    exchange *next = hy_run_has_failed(run) ? NULL : TAILQ_FIRST(&run->exchanges[0]);
    while (next && hy_flow_has_work(&run->flow)) {
        exchange *idle = next;
        next = TAILQ_NEXT(idle, link);
        feed(idle);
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

/* ---- Parting ---- */

static void blame(exchange *exchange, item *culprit, loss loss) {
    if (loss == LOSS_OF_WORKER) {
        hy_crew_accuse(exchange->run, culprit, exchange->task);
        return;
    }
    hydra_status failure = {0};
    hydra_status_set(&failure, HYDRA_ABORTED,
                     "%d nodes were lost while they had item %" PRId64
                     ", the last of them %s: does it use up their memory?",
                     ITEM_MAX_NODE_LOSSES, culprit->index, exchange->workload.node);
    hy_run_fail_item(exchange->run, culprit, &failure);
}

/* The caller finishes the call. The exchange lasts until the lock is let go. */
static void part_with(exchange *exchange, loss loss) {
    hydra_run *run = exchange->run;
    exchange->is_finished = true;
    unlist(exchange);
    item *culprit = hy_flow_recover(&run->flow, &exchange->workload, loss);
    if (culprit) {
        blame(exchange, culprit, loss);
    }
    if (exchange->is_introduced) {
        hy_flow_leave(&run->flow, &exchange->workload);
    }
    hy_exchanges_feed(run);
    hy_run_wake_keeper(run);
}

static void lose(exchange *exchange, loss loss) {
    pthread_mutex_lock(&exchange->run->lock);
    if (!exchange->is_finished) {
        part_with(exchange, loss);
        hydra_call_fail(exchange->call->base, HYDRA_ABORTED, "the client gave its items to others");
    }
    pthread_mutex_unlock(&exchange->run->lock);
}

static void dismiss(exchange *exchange) {
    part_with(exchange, LOSS_BLAMELESS);
    hydra_call_finish(exchange->call->base);
}

/* ---- Overdue batches ---- */

static void drop_losers(hydra_run *run, int64_t now_us) {
    for (workload *each, *next = TAILQ_FIRST(&run->flow.workers); (each = next);) {
        next = TAILQ_NEXT(each, link);
        if (hy_overdue_is_hopeless(each, now_us)) {
            exchange *loser = exchange_of(each);
            part_with(loser, LOSS_BLAMELESS);
            hydra_call_fail(loser->call->base, WORKER_OUTRUN, "another worker did its batch");
        }
    }
}

void hy_exchanges_end(hydra_run *run) {
    pthread_mutex_lock(&run->lock);
    drop_losers(run, INT64_MAX);
    for (exchange *idle; (idle = TAILQ_LAST(&run->exchanges[0], exchange_list));) {
        dismiss(idle);
    }
    pthread_mutex_unlock(&run->lock);
}

/*
 * Another node is best, since the cause is more often the machine than the process. The same node
 * may have one try, and the client's machine comes last.
 */
static exchange *choose_stand_in(hydra_run *run, const batch *late) {
    exchange *chosen = NULL;
    for (exchange *each = TAILQ_FIRST(&run->exchanges[0]); each; each = TAILQ_NEXT(each, link)) {
        bool is_elsewhere = !hy_overdue_is_on_node(late, each->workload.node);
        if (is_elsewhere && !each->is_fallback) {
            return each;
        }
        if ((is_elsewhere || late->copy_count == 1) && (!chosen || chosen->is_fallback)) {
            chosen = each;
        }
    }
    return chosen;
}

/* Returns how many are left without a stand-in. */
static size_t repeat_overdue_batches(hydra_run *run, int64_t now_us) {
    size_t left_count = 0;
    for (workload *each = TAILQ_FIRST(&run->flow.workers); each; each = TAILQ_NEXT(each, link)) {
        for (size_t age = 0; age < each->batch_count; age++) {
            batch *late = hy_workload_batch(each, age);
            if (!hy_overdue_wants_copy(&run->flow, late, now_us)) {
                continue;
            }
            exchange *stand_in = choose_stand_in(run, late);
            if (stand_in) {
                hand_out(stand_in,
                         hy_flow_assign_copy(&run->flow, &stand_in->workload, late, now_us));
            }
            left_count += !stand_in;
        }
    }
    return left_count;
}

static bool is_stranded(hydra_run *run, int64_t now_us) {
    for (workload *each = TAILQ_FIRST(&run->flow.workers); each; each = TAILQ_NEXT(each, link)) {
        if (!exchange_of(each)->is_fallback && !hy_overdue_is_behind(&run->flow, each, now_us)) {
            return false;
        }
    }
    return true;
}

bool hy_exchanges_check_time(hydra_run *run) {
    int64_t now_us = hy_monotonic_us();
    run->is_stranded = run->options.local_fallback && is_stranded(run, now_us);
    hy_exchanges_feed(run);
    if (run->flow.overdue_ms == 0 || hy_run_has_failed(run)) {
        return false;
    }
    drop_losers(run, now_us);
    bool had_none = run->overdue_count == 0;
    size_t left_count = repeat_overdue_batches(run, now_us);
    run->overdue_count = TAILQ_EMPTY(&run->exchanges[0]) ? left_count : 0;
    return had_none && run->overdue_count > 0;
}

/* ---- Events ---- */

static bool take_message(exchange *exchange, const Hydra__V1__WorkerMessage *message,
                         hydra_status *status) {
    hydra_run *run = exchange->run;
    if (hydra__v1__worker_message__has_answer(message)) {
        return hy_flow_answer(&run->flow, &exchange->workload, message->answer, hy_monotonic_us(),
                              status);
    }
    if (!hydra__v1__worker_message__has_introduction(message) || exchange->is_introduced) {
        return true;
    }
    exchange->is_introduced = true;
    hy_flow_join(&run->flow, &exchange->workload);
    hy_crew_note_call(run, exchange->task);
    return hy_flow_meet(&run->flow, message->introduction, status);
}

static void carry_on(exchange *exchange) {
    if (exchange->is_finished || !exchange->is_introduced) {
        return;
    }
    if ((exchange->must_leave || exchange->run->is_ending) && exchange->workload.batch_count == 0) {
        dismiss(exchange);
    } else {
        relist(exchange);
    }
    feed_after_event(exchange);
}

static void take_news(exchange *exchange, const Hydra__V1__NodeNews *news) {
    bool is_sound = news->horsepower >= LEAST_HORSEPOWER && news->horsepower <= MOST_HORSEPOWER;
    exchange->workload.horsepower = is_sound ? news->horsepower : 1;
    exchange->is_fallback = news->is_fallback;
    if (news->must_leave) {
        exchange->must_leave = true;
        carry_on(exchange);
    }
}

static void on_message(exchange_call *call, const Hydra__V1__WorkerMessage *message,
                       void *context) {
    (void)call;
    exchange *exchange = context;
    hydra_run *run = exchange->run;
    hydra_status status;
    pthread_mutex_lock(&run->lock);
    if (hydra__v1__worker_message__has_news(message)) {
        take_news(exchange, message->news);
    } else if (exchange->is_finished || take_message(exchange, message, &status)) {
        carry_on(exchange);
    } else {
        hy_run_fail(run, status.code, "a worker on %s: %s", exchange->workload.node,
                    status.message);
    }
    pthread_mutex_unlock(&run->lock);
}

static void on_writable(exchange_call *call, void *context) {
    (void)call;
    exchange *exchange = context;
    pthread_mutex_lock(&exchange->run->lock);
    carry_on(exchange);
    pthread_mutex_unlock(&exchange->run->lock);
}

static void on_end(exchange_call *call, void *context) {
    (void)call;
    lose(context, LOSS_OF_WORKER);
}

static void on_cancelled(exchange_call *call, const hydra_status *reason, void *context) {
    (void)call;
    lose(context, reason->code == HYDRA_CANCELLED ? LOSS_OF_NODE : LOSS_BLAMELESS);
}

/* Another thread may have finished the call, and still have the lock. */
static void on_done(exchange_call *call, void *context) {
    (void)call;
    hydra_run *run = ((exchange *)context)->run;
    pthread_mutex_lock(&run->lock);
    free(context);
    pthread_mutex_unlock(&run->lock);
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
    exchange->workload.node = node ? node : "a node";
    exchange->workload.horsepower = 1;
    hydra_v1_items_exchange_items_listen(call, &events, exchange);
}

void hy_exchanges_serve(hydra_run *run) {
    for (size_t i = 0; i <= BATCHES_PER_WORKER; i++) {
        TAILQ_INIT(&run->exchanges[i]);
    }
    hydra_v1_items_serve(run->server, &(hydra_v1_items_handlers){.exchange_items = exchange_items},
                         run);
}
