/* The calls that take requests: starting, cancelling, freeing, testing and waiting. */
#include <stdlib.h>

#include "node/ranks/recording/library/library.h"

#define FEW_REQUESTS 32

static int count_requests(const call *call, int position) {
    int count = call->shape->count ? integer_at(call, call->shape->count) : 1;
    return count > 0 && pointer_at(call, position) ? count : 0;
}

static operation *if_not_held(operation *operation) {
    return operation && operation->is_held ? NULL : operation;
}

typedef void request_action(operation *operation, const call *call);

static int act_and_forward(call *call, request_action *act) {
    const MPI_Request *requests = pointer_at(call, call->shape->request);
    int count = count_requests(call, call->shape->request);
    journal_enter(call, NEEDS_NOTHING);
    for (int i = 0; i < count; i++) {
        act(operation_find(requests[i]), call);
    }
    journal_unlock();
    int result = call_forward(call);
    journal_leave(call);
    if (result != MPI_SUCCESS) {
        journal_note_gap(GAP_FAILED_CALL);
    }
    journal_unlock();
    return result;
}

static void start(operation *operation, const call *call) {
    operation_begin(if_not_held(operation), call);
}

static void cancel(operation *operation, const call *call) {
    (void)call;
    operation_cancel(operation);
}

static void destroy(operation *operation, const call *call) {
    (void)call;
    operation_destroy(if_not_held(operation));
}

int record_starting(call *call) {
    return act_and_forward(call, start);
}

int record_cancelling(call *call) {
    return act_and_forward(call, cancel);
}

int record_freeing(call *call) {
    return act_and_forward(call, destroy);
}

/* ---- Testing and waiting ---- */

/* MPI clears the handles of those that complete, so their operations are found first. */
typedef struct batch {
    int count;
    operation **operations;
    MPI_Status *statuses;
} batch;

static enum record_need need_of(const shape *shape) {
    return shape->flag ? NEEDS_NOTHING : shape->indexes ? NEEDS_ONE : NEEDS_ALL;
}

static void hold(operation *operation, bool is_held, int wait) {
    if (operation) {
        operation->is_held = is_held;
        operation_await(operation, wait);
    }
}

static void find_operations(const call *call, const batch *batch) {
    const MPI_Request *requests = pointer_at(call, call->shape->requests);
    for (int i = 0; i < batch->count; i++) {
        operation *found = if_not_held(operation_find(requests[i]));
        batch->operations[i] = found && found->is_active ? found : NULL;
        hold(batch->operations[i], true, call->wait);
        if (!found && requests[i] != MPI_REQUEST_NULL && call->shape->indexes) {
            journal_doubt_wait(call);
        }
    }
}

/* MPICH gives no status for MPI_Isendrecv. */
static void complete(const batch *batch, int index, const MPI_Status *status) {
    if (index >= 0 && index < batch->count && batch->operations[index]) {
        operation *operation = batch->operations[index];
        bool has_status = operation->plan.call != CALL_Isendrecv &&
                          operation->plan.call != CALL_Isendrecv_replace;
        operation_complete(operation, has_status ? status : NULL);
    }
}

static void note_completions(const call *call, const batch *batch) {
    const shape *shape = call->shape;
    if (shape->flag && *(const int *)pointer_at(call, shape->flag) == 0) {
        return;
    }
    const int *indexes = shape->indexes ? pointer_at(call, shape->indexes) : NULL;
    int done_count = shape->done_count ? *(const int *)pointer_at(call, shape->done_count)
                     : shape->indexes  ? 1
                                       : batch->count;
    for (int i = 0; i < done_count; i++) {
        complete(batch, indexes ? indexes[i] : i, &batch->statuses[i]);
    }
}

static void note_failure(const call *call, const batch *batch) {
    const MPI_Request *requests = pointer_at(call, call->shape->requests);
    journal_note_gap(GAP_FAILED_CALL);
    for (int i = 0; i < batch->count; i++) {
        if (requests[i] == MPI_REQUEST_NULL) {
            complete(batch, i, NULL);
        }
    }
}

static int complete_batch(call *call, batch batch) {
    word *statuses = &call->arguments[call->shape->status - 1];
    if (*statuses == MPI_STATUSES_IGNORE) {
        *statuses = batch.statuses;
    }
    batch.statuses = *statuses;
    journal_enter(call, need_of(call->shape));
    find_operations(call, &batch);
    journal_unlock();
    int result = call_forward(call);
    journal_leave(call);
    for (int i = 0; i < batch.count; i++) {
        hold(batch.operations[i], false, 0);
    }
    if (result != MPI_SUCCESS) {
        note_failure(call, &batch);
    } else if (batch.count > 0) {
        note_completions(call, &batch);
    }
    journal_unlock();
    *statuses = NULL;
    return result;
}

int record_completing(call *call) {
    int count = count_requests(call, call->shape->requests);
    if (count <= FEW_REQUESTS) {
        operation *operations[FEW_REQUESTS];
        MPI_Status statuses[FEW_REQUESTS];
        return complete_batch(call, (batch){count, operations, statuses});
    }
    batch batch = {count, malloc((size_t)count * sizeof(operation *)),
                   malloc((size_t)count * sizeof(MPI_Status))};
    int result;
    if (batch.operations && batch.statuses) {
        result = complete_batch(call, batch);
    } else {
        journal_lock();
        journal_note_gap(GAP_TOO_MANY);
        journal_unlock();
        result = record_timed(call);
    }
    free(batch.operations);
    free(batch.statuses);
    return result;
}
