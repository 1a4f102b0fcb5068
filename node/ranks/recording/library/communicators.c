/* Each communicator's ranks as MPI_COMM_WORLD numbers them. An attribute tells of its end. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "node/ranks/recording/library/library.h"

#define SELF_ID 2
#define BUCKET_COUNT 256

static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
static int attribute;
static communicator *world;
static communicator *buckets[BUCKET_COUNT];

/* Where the table has it, or else would. Needs the lock. */
static communicator **link_to(MPI_Comm handle) {
    communicator **link = &buckets[(unsigned)handle % BUCKET_COUNT];
    while (*link && (*link)->handle != handle) {
        link = &(*link)->next;
    }
    return link;
}

void communicator_retain(communicator *communicator) {
    communicator->user_count++;
}

void communicator_release(communicator *communicator) {
    if (--communicator->user_count == 0) {
        communicator->entry->is_used = false;
        free(communicator);
    }
}

/* Those that MPI_Finalize frees stay, to show which collectives the rank never began. */
static int on_freed(MPI_Comm handle, int key, void *value, void *state) {
    (void)key, (void)state;
    communicator *freed = value;
    if (journal && handle != MPI_COMM_WORLD && handle != MPI_COMM_SELF) {
        journal_lock();
        *link_to(handle) = freed->next;
        communicator_release(freed);
        journal_unlock();
    }
    return MPI_SUCCESS;
}

static bool translate(MPI_Group group, communicator *communicator) {
    int count = communicator->peer_count;
    int *ranks = malloc((size_t)count * sizeof *ranks);
    MPI_Group everyone;
    bool ok = ranks && mpich.Comm_group(MPI_COMM_WORLD, &everyone) == MPI_SUCCESS;
    if (ok) {
        for (int i = 0; i < count; i++) {
            ranks[i] = i;
        }
        ok = mpich.Group_translate_ranks(group, count, ranks, everyone,
                                         communicator->world_ranks) == MPI_SUCCESS;
        mpich.Group_free(&everyone);
    }
    free(ranks);
    for (int i = 0; ok && i < count; i++) {
        int rank = communicator->world_ranks[i];
        ok = rank >= 0 && rank < RECORD_MOST_RANKS;
        if (ok) {
            communicator->unlisted.members[rank / 8] |= 1 << rank % 8;
        }
    }
    return ok;
}

static communicator *describe(MPI_Comm handle) {
    int is_inter;
    MPI_Group peers;
    if (mpich.Comm_test_inter(handle, &is_inter) != MPI_SUCCESS ||
        (is_inter ? mpich.Comm_remote_group : mpich.Comm_group)(handle, &peers) != MPI_SUCCESS) {
        return NULL;
    }
    int count = 0;
    mpich.Group_size(peers, &count);
    communicator *described = calloc(1, sizeof *described + (size_t)count * sizeof(int));
    if (described) {
        described->user_count = 1;
        described->entry = &described->unlisted;
        described->is_inter = is_inter;
        described->peer_count = count;
    }
    if (described && !translate(peers, described)) {
        free(described);
        described = NULL;
    }
    mpich.Group_free(&peers);
    return described;
}

static void list_if_room(communicator *communicator) {
    uint32_t slot = 0;
    while (slot < TRAFFIC_MOST_COMMUNICATORS && journal->communicators[slot].is_used) {
        slot++;
    }
    if (slot < TRAFFIC_MOST_COMMUNICATORS) {
        communicator->slot = (uint16_t)(slot + 1);
        communicator->entry = &journal->communicators[slot];
        *communicator->entry = communicator->unlisted;
        communicator->entry->is_used = true;
        journal->head.communicator_count += slot == journal->head.communicator_count;
    }
}

static communicator *add(MPI_Comm handle, uint64_t id, const char *name) {
    communicator *added = describe(handle);
    if (added && mpich.Comm_set_attr(handle, attribute, added) != MPI_SUCCESS) {
        free(added);
        added = NULL;
    }
    journal_lock();
    if (added) {
        added->handle = handle;
        *link_to(handle) = added;
        added->unlisted.id = id;
        snprintf(added->unlisted.name, sizeof added->unlisted.name, "%s", name);
        list_if_room(added);
    } else {
        journal_note_gap(GAP_FAILED_CALL);
    }
    journal_unlock();
    return added;
}

bool communicators_start(void) {
    return mpich.Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_freed, &attribute, NULL) ==
               MPI_SUCCESS &&
           (world = add(MPI_COMM_WORLD, RECORD_WORLD_ID, "MPI_COMM_WORLD")) &&
           add(MPI_COMM_SELF, SELF_ID, "MPI_COMM_SELF");
}

static communicator *look_up(MPI_Comm handle) {
    journal_lock();
    communicator *found = *link_to(handle);
    journal_unlock();
    return found;
}

/* In a callback MPICH may be freeing the communicator's attributes, and crashes if they are used.
 */
communicator *communicator_find(MPI_Comm handle, uint64_t id) {
    if (handle == MPI_COMM_WORLD) {
        return world;
    }
    if (!mpich_is_communicator(handle)) {
        return NULL;
    }
    communicator *found = look_up(handle);
    if (!found && journal_is_in_callback()) {
        journal_lock();
        journal_note_gap(GAP_UNSEEN_COMMUNICATOR);
        journal_unlock();
    } else if (!found) {
        pthread_mutex_lock(&adding);
        found = look_up(handle);
        found = found ? found : add(handle, id, "");
        pthread_mutex_unlock(&adding);
    }
    return found;
}

int record_naming(call *call) {
    int result = call_forward(call);
    communicator *named = result == MPI_SUCCESS
                              ? communicator_find(integer_at(call, call->shape->communicator), 0)
                              : NULL;
    if (named) {
        journal_lock();
        snprintf(named->entry->name, sizeof named->entry->name, "%s",
                 (const char *)pointer_at(call, call->shape->buffer));
        journal_unlock();
    }
    return result;
}
