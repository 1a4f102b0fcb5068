/* A checked copy of a rank's record, and the account of it that the manager is given. */
#ifndef HYDRA_NODE_RANKS_RECORDING_SNAPSHOT_H
#define HYDRA_NODE_RANKS_RECORDING_SNAPSHOT_H

#include <stdbool.h>

#include "node/ranks/recording/places.h"
#include "node/ranks/recording/record.h"

#define NS_PER_MS 1000000

/* In its copy, every count and index is in range, and every string ends. */
typedef struct snapshot {
    record *copy;
    int rank_count;
    uint64_t version;
    bool is_whole; /* it was not being changed */
    int64_t now_ns;
} snapshot;

/* With `is_glance` it copies only the head and the modules. `copy` is the caller's. */
snapshot snapshot_take(const record *shared, record *copy, int rank_count, bool is_glance);

/* The call that it has been in longest, or NULL. */
const record_wait *snapshot_oldest_wait(const snapshot *snapshot);
int64_t snapshot_age_ms(const snapshot *snapshot, int64_t since_ns);
Hydra__V1__Place *snapshot_find_place(const snapshot *snapshot, places *places, uint64_t site);

char *call_name(call_number number);

/* What only the rank's process can tell. */
typedef struct vital_signs {
    int thread_count; /* 0 if it is not known */
    bool has_run;     /* since it was first seen as it is now */
} vital_signs;

/* In account.c. For hydra_message_free(). */
Hydra__V1__RankTraffic *snapshot_account(const snapshot *snapshot, places *places, int rank,
                                         vital_signs signs);

#endif
