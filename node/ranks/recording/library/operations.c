/* The operations that have not completed, and the counts of messages that follow from them. */
#include <stddef.h>

#include "node/ranks/recording/library/library.h"

#define BUCKET_COUNT 4096

/* Each has the record's slot of the same number. */
static operation operations[RECORD_MOST_OPERATIONS];
static operation *first_free;
static operation *buckets[BUCKET_COUNT];
static uint64_t receive_count;

static record_operation *entry_of(const operation *operation) {
    return &journal->operations[operation - operations];
}

static operation **bucket_of(MPI_Request request) {
    return &buckets[(unsigned)request % BUCKET_COUNT];
}

operation *operation_create(const record_operation *plan, communicator *communicator) {
    operation *created = first_free;
    if (created) {
        first_free = created->next;
    } else if (journal->head.operation_count < RECORD_MOST_OPERATIONS) {
        created = &operations[journal->head.operation_count++];
    } else {
        journal_note_gap(GAP_TOO_MANY);
        return NULL;
    }
    *created = (operation){.plan = *plan, .communicator = communicator};
    created->plan.communicator_id = communicator->entry->id;
    created->plan.communicator = communicator->slot;
    communicator_retain(communicator);
    return created;
}

/* Returns its ordinal. */
static uint32_t count_send(const record_operation *send) {
    journal->flows[send->peer].count++;
    journal->flows[send->peer].size_bytes += send->size_bytes;
    uint64_t *sum = &journal->sent[traffic_channel(journal->rank_count, send->peer,
                                                   send->communicator_id, send->tag)];
    *sum += traffic_weight(send->communicator_id, send->tag);
    return (uint32_t)*sum;
}

void operation_begin(operation *operation, const call *call) {
    if (!operation) {
        return;
    }
    operation->is_active = true;
    operation->is_cancelled = false;
    record_operation *entry = entry_of(operation);
    *entry = operation->plan;
    entry->site = call->site;
    entry->since_ns = call->since_ns;
    entry->wait = (uint8_t)call->wait;
    if (entry->kind == SENDING) {
        entry->ordinal = count_send(entry);
    } else if (entry->kind != COLLECTING) {
        entry->ordinal = ++receive_count;
    }
    if (entry->kind == SENDING || entry->kind == COLLECTING) {
        journal->totals[entry->call].size_bytes += entry->size_bytes;
    }
}

void operation_await(operation *operation, int wait) {
    for (; operation; operation = operation->partner) {
        entry_of(operation)->wait = (uint8_t)wait;
    }
}

void operation_cancel(operation *operation) {
    for (; operation; operation = operation->partner) {
        operation->is_cancelled = true;
        entry_of(operation)->may_end_alone = true;
    }
}

static void count_receive(const operation *receive, const MPI_Status *status) {
    const record_operation *plan = &receive->plan;
    const communicator *communicator = receive->communicator;
    int is_cancelled = receive->is_cancelled;
    if (status && is_cancelled) {
        mpich.Test_cancelled(status, &is_cancelled);
        if (is_cancelled) {
            return;
        }
    }
    int peer = plan->peer;
    int tag = plan->tag;
    MPI_Count size_bytes = plan->size_bytes;
    if (status && status->MPI_SOURCE >= 0 && status->MPI_SOURCE < communicator->peer_count) {
        peer = communicator->world_ranks[status->MPI_SOURCE];
        tag = status->MPI_TAG;
        mpich.Get_count_c(status, MPI_BYTE, &size_bytes);
    }
    if (peer == RECORD_ANY || tag == RECORD_ANY || is_cancelled) {
        journal_note_gap(GAP_UNSEEN_RECEIVE);
        return;
    }
    journal->received[traffic_channel(journal->rank_count, peer, plan->communicator_id, tag)] +=
        traffic_weight(plan->communicator_id, tag);
    journal->totals[plan->call].size_bytes += size_bytes;
}

static bool takes_message(const operation *operation) {
    return operation->plan.kind == RECEIVING ||
           (operation->plan.kind == PROBING && !operation->only_looks);
}

void operation_complete(operation *operation, const MPI_Status *status) {
    for (struct operation *each = operation; each && each->is_active; each = each->partner) {
        if (takes_message(each)) {
            count_receive(each, status);
        }
        each->is_active = false;
        entry_of(each)->kind = NO_OPERATION;
    }
    if (operation && !operation->is_persistent) {
        operation_destroy(operation);
    }
}

static void unbind(operation *bound) {
    operation **link = bucket_of(bound->request);
    while (*link != bound) {
        link = &(*link)->next;
    }
    *link = bound->next;
}

void operation_destroy(operation *operation) {
    for (; operation; operation = operation->partner) {
        if (operation->is_active && operation->plan.kind == RECEIVING) {
            journal_note_gap(GAP_UNSEEN_RECEIVE);
        }
        if (operation->request) {
            unbind(operation);
        }
        entry_of(operation)->kind = NO_OPERATION;
        communicator_release(operation->communicator);
        operation->next = first_free;
        first_free = operation;
    }
}

/* The newest comes first, as MPI may reuse a handle before another thread has noted its end. */
void operation_bind(operation *operation, MPI_Request request) {
    if (operation && mpich_is_shared_request(request)) {
        operation->is_persistent = false;
        operation_complete(operation, NULL);
    } else if (operation) {
        operation->request = request;
        operation->next = *bucket_of(request);
        *bucket_of(request) = operation;
    }
}

operation *operation_find(MPI_Request request) {
    operation *found = *bucket_of(request);
    while (found && found->request != request) {
        found = found->next;
    }
    return found;
}
