/* Fair share: the project, or user with none, that has had least for its weight goes next. */
#ifndef HYDRA_MANAGER_PLACING_SHARES_H
#define HYDRA_MANAGER_PLACING_SHARES_H

#include "manager/job.h"

typedef struct share {
    LIST_ENTRY(share) link;
    int64_t project; /* or 0 */
    int64_t user;    /* 0 if it has a project */
    int32_t weight;
    party *party;

    int64_t running_cpus;
    double recent_cpus; /* a mean that forgets, as of `updated_ms` */
    int64_t updated_ms;
} share;

/* It lasts as long as the manager. */
share *share_of(job *job);

/* `change` is how many more CPUs its tasks now hold. */
void share_count(share *share, int64_t change);

/* Lets the time that has passed count, and takes up projects' new weights. */
void shares_update(manager *manager, int64_t now_ms);
void shares_free(struct dispatch *dispatch);

#endif
