/*
 * Giving one order to some of a job's ranks, wherever they are, and gathering the reports. The
 * manager keeps nothing of a debug run between calls, so one outlasts its restart.
 */
#ifndef HYDRA_MANAGER_DEBUGGING_INQUIRY_H
#define HYDRA_MANAGER_DEBUGGING_INQUIRY_H

#include "cluster/program/rank_set.h"
#include "hydra/v1/debugging.hydra.h"
#include "manager/debugging/scraps.h"
#include "manager/manager.h"
#include "manager/store/jobs.h"

typedef struct inquiry inquiry;

/* It must ask again, or else finish the call and close the inquiry. */
typedef void inquiry_callback(inquiry *inquiry);

struct inquiry {
    manager *manager;
    hydra_call *call;
    job_record job;
    Hydra__V1__JobSpec *spec; /* it has a gang */
    rank_set ranks;
    scraps scraps; /* are freed with it */

    /* For the callbacks. */
    const void *request;
    void *context;

    /*
     * When a callback runs, there is one for each of `ranks`, in order, and each has a status. A
     * copy of this stays valid after asking again.
     */
    Hydra__V1__RankReports reports;
    inquiry_callback *answered;
    int awaited_count;
};

/* Checks that the caller may debug the job. If it returns NULL it has finished the call. */
inquiry *inquiry_open(manager *manager, hydra_call *call, int64_t job, const char *ranks);

/*
 * The order's gang and ranks are filled in. A rank that has no process gets its state from the
 * manager and, unless the order is LOOK, a problem. `answered` may run before this returns.
 */
void inquiry_ask(inquiry *inquiry, const Hydra__V1__RankOrder *order, inquiry_callback *answered);

void inquiry_close(inquiry *inquiry);

/* Fails its call, and closes it. */
void inquiry_fail(inquiry *inquiry, const hydra_status *status);

/* The rank's attempt in its gang's present start, or NULL. */
struct attempt *inquiry_find_attempt(const inquiry *inquiry, int rank);

#endif
