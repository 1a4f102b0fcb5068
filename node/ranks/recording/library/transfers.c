/* The calls that begin operations: sends, receives, probes and collectives. */
#include <stddef.h>

#include "node/ranks/recording/library/library.h"

#define MPICH_IN_PLACE (-1) /* MPI_IN_PLACE, as a number */

static communicator *find_communicator(const call *call) {
    return communicator_find(integer_at(call, call->shape->communicator), 0);
}

static enum record_need need_of(const call *call) {
    return call->shape->request || call->shape->flag ? NEEDS_NOTHING : NEEDS_ALL;
}

/* Once the call has returned, with the lock. */
static void settle(const call *call, int result, operation *operation, const MPI_Status *status) {
    const shape *shape = call->shape;
    if (result != MPI_SUCCESS) {
        journal_note_gap(GAP_FAILED_CALL);
        operation_destroy(operation);
    } else if (shape->request) {
        operation_bind(operation, *(const MPI_Request *)pointer_at(call, shape->request));
    } else if (shape->flag && !*(const int *)pointer_at(call, shape->flag)) {
        operation_destroy(operation);
    } else {
        operation_complete(operation, status);
    }
}

/* ---- Point to point ---- */

/* Its kind is NO_OPERATION if the call has no such half, or the peer is MPI_PROC_NULL or wrong. */
static record_operation plan_half(const call *call, const communicator *communicator,
                                  enum record_kind kind, int peer_position, int count_position) {
    if (!communicator || !peer_position) {
        return (record_operation){0};
    }
    int peer = integer_at(call, peer_position);
    int tag = integer_at(call, peer_position + 1);
    bool is_any = peer == MPI_ANY_SOURCE && kind != SENDING;
    if (!is_any && (peer < 0 || peer >= communicator->peer_count)) {
        return (record_operation){0};
    }
    return (record_operation){
        .kind = kind,
        .call = call->number,
        .peer = is_any ? RECORD_ANY : communicator->world_ranks[peer],
        .tag = tag < 0 ? RECORD_ANY : tag,
        .size_bytes = count_position ? mpich_size_bytes(count_at(call, count_position),
                                                        integer_at(call, count_position + 1))
                                     : 0,
        .may_end_alone = call->shape->is_buffered,
    };
}

typedef struct transfer {
    communicator *communicator;
    record_operation send;
    record_operation receive;
} transfer;

static transfer plan_transfer(const call *call) {
    const shape *shape = call->shape;
    communicator *communicator = find_communicator(call);
    return (transfer){
        communicator,
        plan_half(call, communicator, SENDING, shape->destination, shape->count),
        plan_half(call, communicator, shape->receive_count ? RECEIVING : PROBING, shape->source,
                  shape->receive_count),
    };
}

static operation *create_if_planned(const record_operation *plan, communicator *communicator) {
    return plan->kind == NO_OPERATION ? NULL : operation_create(plan, communicator);
}

static operation *begin_transfer(const call *call, const transfer *transfer) {
    operation *send = create_if_planned(&transfer->send, transfer->communicator);
    operation *receive = create_if_planned(&transfer->receive, transfer->communicator);
    operation_begin(send, call);
    operation_begin(receive, call);
    if (receive) {
        receive->only_looks = !call->shape->takes_message;
    }
    if (send) {
        send->partner = receive;
    }
    return send ? send : receive;
}

int record_point_to_point(call *call) {
    int status_position = call->shape->status;
    if (status_position && pointer_at(call, status_position) == MPI_STATUS_IGNORE) {
        call->arguments[status_position - 1] = &call->own_status;
    }
    transfer transfer = plan_transfer(call);
    /* A poll is over too soon to be worth showing. */
    bool is_poll = call->shape->flag;
    journal_enter(call, need_of(call));
    operation *operation = is_poll ? NULL : begin_transfer(call, &transfer);
    journal_unlock();
    int result = call_forward(call);
    journal_leave(call);
    if (is_poll && call->shape->takes_message) {
        operation = begin_transfer(call, &transfer);
    }
    settle(call, result, operation, status_position ? pointer_at(call, status_position) : NULL);
    journal_unlock();
    return result;
}

int record_preparing(call *call) {
    transfer transfer = plan_transfer(call);
    int result = call_forward(call);
    journal_enter(call, NEEDS_NOTHING);
    journal_unlock();
    journal_leave(call);
    operation *operation = create_if_planned(
        call->shape->destination ? &transfer.send : &transfer.receive, transfer.communicator);
    if (operation) {
        operation->is_persistent = true;
    }
    settle(call, result, operation, NULL);
    journal_unlock();
    return result;
}

/* ---- Collectives ---- */

static int64_t measure_list(const call *call, int peer_count) {
    const shape *shape = call->shape;
    const void *counts = pointer_at(call, shape->count);
    const MPI_Datatype *types = shape->spread == TYPED ? pointer_at(call, shape->type) : NULL;
    int64_t size_bytes = 0;
    for (int i = 0; counts && i < peer_count; i++) {
        int64_t count =
            call->has_wide_counts ? ((const MPI_Count *)counts)[i] : ((const int *)counts)[i];
        size_bytes += mpich_size_bytes(count, types ? types[i] : integer_at(call, shape->type));
    }
    return size_bytes;
}

/* Between two groups, which arguments mean anything depends on the rank's side. */
static int64_t measure(const call *call, const communicator *communicator) {
    const shape *shape = call->shape;
    if (!shape->count || communicator->is_inter ||
        (shape->buffer && (intptr_t)pointer_at(call, shape->buffer) == MPICH_IN_PLACE)) {
        return 0;
    }
    if (shape->spread == LISTED || shape->spread == TYPED) {
        return measure_list(call, communicator->peer_count);
    }
    return mpich_size_bytes(count_at(call, shape->count), integer_at(call, shape->type)) *
           (shape->spread == TO_EACH ? communicator->peer_count : 1);
}

/* Returns its ordinal. */
static uint64_t count_collective(const call *call, record_communicator *entry) {
    uint32_t root = call->shape->root ? (uint32_t)integer_at(call, call->shape->root) : 0;
    uint64_t ordinal = ++entry->collective_count;
    entry->signatures[ordinal % RECORD_SIGNATURE_COUNT] = root * CALL_COUNT + call->number;
    return ordinal;
}

int record_collective(call *call) {
    communicator *communicator = find_communicator(call);
    if (!communicator) {
        return record_timed(call);
    }
    record_operation plan = {.kind = COLLECTING,
                             .call = call->number,
                             .peer = RECORD_ANY,
                             .tag = RECORD_ANY,
                             .size_bytes = measure(call, communicator)};
    journal_enter(call, need_of(call));
    uint64_t id = communicator->entry->id;
    plan.ordinal = count_collective(call, communicator->entry);
    operation *operation = operation_create(&plan, communicator);
    operation_begin(operation, call);
    journal_unlock();
    int result = call_forward(call);
    journal_leave(call);
    settle(call, result, operation, NULL);
    journal_unlock();

    /* All its ranks made it in the same collective, so they agree on its id without a message. */
    if (result == MPI_SUCCESS && call->shape->created && id != 0) {
        communicator_find(*(const MPI_Comm *)pointer_at(call, call->shape->created),
                          traffic_hash(id, plan.ordinal));
    }
    return result;
}
