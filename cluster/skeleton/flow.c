/* Cutting a run's items into batches, and accounting for each item exactly once. */
#include "cluster/skeleton/flow.h"

#include <inttypes.h>

#include "cluster/printable.h"

#define LONGEST_BUSY_US (10LL * 365 * 24 * 60 * 60 * US_PER_SECOND)

void hy_flow_init(flow *flow) {
    *flow = (struct flow){0};
    TAILQ_INIT(&flow->workers);
}

void hy_flow_free(flow *flow) {
    for (size_t i = 0; i < HYDRA_MAX_STAGES; i++) {
        hy_queue_free(&flow->stages[i].waiting);
    }
    hy_queue_free(&flow->results);
}

static item_queue *queue_after(flow *flow, size_t stage) {
    return stage + 1 < flow->stage_count ? &flow->stages[stage + 1].waiting : &flow->results;
}

/* ---- The client's ends ---- */

void hy_flow_add(flow *flow, item *item) {
    item->index = flow->added_count++;
    flow->is_closing = false;
    hy_queue_add(&flow->stages[0].waiting, item);
}

bool hy_flow_is_full(const flow *flow) {
    return flow->stages[0].waiting.size_bytes >= flow->max_queued_bytes;
}

size_t hy_flow_waiting_count(const flow *flow) {
    size_t count = 0;
    for (size_t i = 0; i < HYDRA_MAX_STAGES; i++) {
        count += flow->stages[i].waiting.count;
    }
    return count;
}

bool hy_flow_has_result(const flow *flow) {
    const item *oldest = flow->results.oldest;
    return oldest && (!flow->keeps_order || oldest->index == flow->taken_count);
}

item *hy_flow_take_result(flow *flow) {
    if (!hy_flow_has_result(flow)) {
        return NULL;
    }
    flow->taken_count++;
    return hy_queue_take(&flow->results);
}

/* ---- The group ---- */

bool hy_flow_meet(flow *flow, const Hydra__V1__Introduction *introduction, hydra_status *status) {
    size_t count = introduction->n_stages;
    bool is_first = flow->stage_count == 0;
    bool agrees = is_first ? count >= 1 && count <= HYDRA_MAX_STAGES : count == flow->stage_count;
    for (size_t i = 0; agrees && i < count; i++) {
        const Hydra__V1__Introduction__Stage *told = introduction->stages[i];
        flow_stage *stage = &flow->stages[i];
        if (is_first) {
            stage->reduces = told->reduces && i + 1 == count;
            stage->max_batches_out = told->max_workers > 0 ? (size_t)told->max_workers : 0;
        }
        agrees = stage->reduces == (bool)told->reduces;
    }
    if (!agrees) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "its stages are not those of the other workers: do all nodes run "
                                "the same program?");
    }
    flow->stage_count = count;
    return true;
}

void hy_flow_join(flow *flow, workload *workload) {
    workload->rank = flow->worker_count++;
    TAILQ_INSERT_TAIL(&flow->workers, workload, link);
}

void hy_flow_leave(flow *flow, workload *workload) {
    for (size_t i = 0; i < flow->stage_count; i++) {
        hy_pace_forget(&flow->stages[i].pace, &workload->paces[i]);
    }
    for (struct workload *above = workload; (above = TAILQ_NEXT(above, link));) {
        above->rank--;
    }
    TAILQ_REMOVE(&flow->workers, workload, link);
    flow->worker_count--;
}

/* ---- Handing out ---- */

/* The item that all the ordered results wait for passes a full queue, or nothing would move. */
static bool may_start(flow *flow, size_t stage, const item *item) {
    return item && (queue_after(flow, stage)->size_bytes < flow->max_queued_bytes ||
                    (flow->keeps_order && item->index == flow->taken_count));
}

/* Later stages come first, because they let items go. Returns -1 if none has work. */
static int choose_stage(flow *flow) {
    for (int i = (int)flow->stage_count - 1; i >= 0; i--) {
        const flow_stage *stage = &flow->stages[i];
        if (may_start(flow, (size_t)i, stage->waiting.oldest) && hy_stage_has_room(stage)) {
            return i;
        }
    }
    return -1;
}

bool hy_flow_has_work(flow *flow) {
    return choose_stage(flow) >= 0;
}

/* Whether the items that wait at this stage are the last that it will get. */
static bool is_ending(const flow *flow, size_t stage) {
    for (size_t i = 0; i < stage; i++) {
        if (flow->stages[i].waiting.count > 0 || flow->stages[i].batches_out > 0) {
            return false;
        }
    }
    return flow->is_closing;
}

static bool may_queue_behind(const flow *flow, workload *workload, size_t number) {
    const flow_stage *stage = &flow->stages[number];
    const batch *current = hy_workload_batch(workload, 0);
    const pace *pace = &workload->paces[number];
    return current->items && current->copy_count == 1 && !current->items->is_suspect &&
           !stage->waiting.oldest->is_suspect &&
           hy_pace_is_quick(&workload->paces[current->stage]) && hy_pace_is_quick(pace) &&
           (!is_ending(flow, number) ||
            hy_pace_share(&stage->pace, pace, stage->waiting.count) >= 1);
}

/* The others may be stuck, so a slow worker stands back for no longer than its item would take. */
static bool is_spared(const flow *flow, workload *workload, size_t number, int64_t now_us) {
    const flow_stage *stage = &flow->stages[number];
    const pace *pace = &workload->paces[number];
    if (!is_ending(flow, number) ||
        !hy_pace_would_lag(&stage->pace, pace, stage->waiting.count + stage->batches_out)) {
        return false;
    }
    if (workload->spared_until_us == 0) {
        workload->spared_until_us = now_us + (int64_t)pace->mean_item_us;
    }
    return now_us < workload->spared_until_us;
}

static size_t choose_size(const flow *flow, const workload *workload, size_t number) {
    const flow_stage *stage = &flow->stages[number];
    const pace *pace = &workload->paces[number];
    size_t usual = hy_pace_batch_items(&stage->pace, pace, workload->horsepower);
    size_t last = is_ending(flow, number)
                      ? hy_pace_last_batch_items(&stage->pace, pace, stage->waiting.count)
                      : usual;
    return usual < last ? usual : last;
}

/* Ordered subtotals cover unbroken stretches, so the reduction need not be commutative. */
static bool may_follow(flow *flow, size_t stage, const item *last, const item *next) {
    bool must_adjoin = flow->keeps_order && flow->stages[stage].reduces;
    return may_start(flow, stage, next) && !last->is_suspect && !next->is_suspect &&
           (!must_adjoin || next->index == last->index + 1);
}

static batch cut_batch(flow *flow, size_t stage, size_t max_items) {
    item_queue *waiting = &flow->stages[stage].waiting;
    item *last = hy_queue_take(waiting);
    batch batch = {.items = last, .count = 1, .stage = stage};
    size_t size_bytes = last->bytes.len;
    while (batch.count < max_items && may_follow(flow, stage, last, waiting->oldest) &&
           size_bytes + waiting->oldest->bytes.len <= BATCH_BYTES) {
        last->next = hy_queue_take(waiting);
        last = last->next;
        size_bytes += last->bytes.len;
        batch.count++;
    }
    return batch;
}

static batch *hold(flow *flow, workload *workload, batch contents, int64_t now_us) {
    batch *added = hy_workload_batch(workload, workload->batch_count++);
    *added = contents;
    added->holder = workload;
    added->twin = added;
    added->since_us = now_us;
    added->copy_number = ++added->copy_count;
    flow->stages[added->stage].batches_out++;
    workload->spared_until_us = 0;
    return added;
}

const batch *hy_flow_assign(flow *flow, workload *workload, int64_t now_us) {
    int chosen = workload->batch_count < BATCHES_PER_WORKER ? choose_stage(flow) : -1;
    if (chosen < 0) {
        return NULL;
    }
    size_t stage = (size_t)chosen;
    if (workload->batch_count > 0 ? !may_queue_behind(flow, workload, stage)
                                  : is_spared(flow, workload, stage, now_us)) {
        return NULL;
    }
    return hold(flow, workload, cut_batch(flow, stage, choose_size(flow, workload, stage)), now_us);
}

const batch *hy_flow_assign_copy(flow *flow, workload *workload, batch *original, int64_t now_us) {
    batch *copy = hold(flow, workload, *original, now_us);
    copy->twin = original->twin;
    original->twin = copy;
    for (batch *other = copy->twin; other != copy; other = other->twin) {
        other->copy_count = copy->copy_count;
        other->since_us = now_us;
    }
    return copy;
}

/* ---- Taking back ---- */

static item *take_first(batch *batch) {
    item *first = batch->items;
    batch->items = first->next;
    batch->count--;
    return first;
}

/* The other copies, if there are any, keep the items. */
static void leave_to_twins(batch *batch) {
    if (batch->twin == batch) {
        return;
    }
    struct batch *before = batch->twin;
    while (before->twin != batch) {
        before = before->twin;
    }
    before->twin = batch->twin;
    batch->twin = batch;
    batch->items = NULL;
}

static void void_twins(batch *batch, int64_t now_us) {
    while (batch->twin != batch) {
        batch->twin->since_us = now_us;
        leave_to_twins(batch->twin);
    }
}

/* Whatever is left in it waits again, unless another worker has it too. */
static void close_batch(flow *flow, batch *batch) {
    flow_stage *stage = &flow->stages[batch->stage];
    stage->batches_out--;
    leave_to_twins(batch);
    while (batch->items) {
        hy_queue_add(&stage->waiting, take_first(batch));
    }
}

void hy_flow_unassign(flow *flow, workload *workload) {
    close_batch(flow, hy_workload_batch(workload, --workload->batch_count));
}

bool hy_flow_fail(flow *flow, item *item, const hydra_status *failure) {
    if (!hy_item_set(item, ITEM_FAILURE, failure, sizeof *failure)) {
        hy_item_free(item);
        return false;
    }
    hy_queue_add(&flow->results, item);
    return true;
}

static bool advance_done_items(flow *flow, batch *batch, const Hydra__V1__BatchAnswer *answer) {
    for (size_t i = 0; i < (size_t)answer->done_count; i++) {
        bool has_result = i < answer->n_results;
        ProtobufCBinaryData result = has_result ? answer->results[i] : (ProtobufCBinaryData){0};
        if (!hy_item_set(batch->items, has_result ? ITEM_DATA : ITEM_ABSORBED, result.data,
                         result.len)) {
            return false;
        }
        item *done = take_first(batch);
        done->is_suspect = false;
        done->deaths = 0;
        done->node_losses = 0;
        hy_queue_add(queue_after(flow, batch->stage), done);
    }
    return true;
}

static bool fail_next_item(flow *flow, batch *batch, const Hydra__V1__BatchAnswer *answer) {
    char message[HYDRA_STATUS_MESSAGE_SIZE];
    hy_printable_tail(answer->failure_message, message, sizeof message);
    bool is_known = answer->failure_code > 0 && answer->failure_code <= HYDRA_UNAUTHENTICATED;
    hydra_status failure = {0};
    hydra_status_set(&failure, is_known ? (hydra_code)answer->failure_code : HYDRA_UNKNOWN,
                     "item %" PRId64 " failed on %s: %s", batch->items->index, batch->holder->node,
                     message);
    return hy_flow_fail(flow, take_first(batch), &failure);
}

static bool answer_fits(const flow *flow, const batch *batch,
                        const Hydra__V1__BatchAnswer *answer) {
    size_t done_count = (size_t)answer->done_count;
    size_t handled_count = done_count + (answer->failure_code != 0);
    size_t result_count = flow->stages[batch->stage].reduces ? done_count > 0 : done_count;
    for (size_t i = 0; i < answer->n_results; i++) {
        if (answer->results[i].len > ITEM_MAX_BYTES) {
            return false;
        }
    }
    return answer->busy_us <= LONGEST_BUSY_US && answer->done_count >= 0 && handled_count >= 1 &&
           handled_count <= batch->count && answer->n_results == result_count;
}

bool hy_flow_answer(flow *flow, workload *workload, const Hydra__V1__BatchAnswer *answer,
                    int64_t now_us, hydra_status *status) {
    batch *answered = hy_workload_batch(workload, 0);
    if (workload->batch_count == 0 || !answer_fits(flow, answered, answer)) {
        return hydra_status_set(status, HYDRA_INTERNAL, "its answer does not fit its batch");
    }
    workload->oldest = (workload->oldest + 1) % BATCHES_PER_WORKER;
    workload->batch_count--;
    bool has_failure = answer->failure_code != 0;
    hy_pace_note(&flow->stages[answered->stage].pace, &workload->paces[answered->stage],
                 workload->horsepower, (size_t)answer->done_count + has_failure, answer->busy_us);
    void_twins(answered, now_us);
    bool ok = !answered->items || (advance_done_items(flow, answered, answer) &&
                                   (!has_failure || fail_next_item(flow, answered, answer)));
    close_batch(flow, answered);
    return ok || hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory for its answer");
}

static bool has_used_up_chances(item *item, loss loss) {
    return loss == LOSS_OF_WORKER ? ++item->deaths >= ITEM_MAX_DEATHS
                                  : ++item->node_losses >= ITEM_MAX_NODE_LOSSES;
}

/* A dying worker's last answers may never arrive, so only an item that was alone can be blamed. */
item *hy_flow_recover(flow *flow, workload *workload, loss loss) {
    item *culprit = NULL;
    for (size_t age = 0; age < workload->batch_count; age++) {
        leave_to_twins(hy_workload_batch(workload, age));
    }
    batch *first = hy_workload_batch(workload, 0);
    if (loss != LOSS_BLAMELESS && workload->batch_count == 1 && first->items && first->count == 1 &&
        has_used_up_chances(first->items, loss)) {
        culprit = take_first(first);
    }
    while (workload->batch_count > 0) {
        for (item *held = hy_workload_batch(workload, workload->batch_count - 1)->items; held;
             held = held->next) {
            held->is_suspect |= loss != LOSS_BLAMELESS;
        }
        hy_flow_unassign(flow, workload);
    }
    return culprit;
}
