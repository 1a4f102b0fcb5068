/* Running a server's or channel's interceptors around a call. */
#ifndef HYDRA_CORE_INTERCEPTORS_H
#define HYDRA_CORE_INTERCEPTORS_H

#include <hydra/interceptor.h>

typedef struct interceptors {
    size_t count;
    hydra_interceptor items[HYDRA_MAX_INTERCEPTORS];
} interceptors;

bool hy_interceptors_copy(interceptors *to, const hydra_interceptor *given, size_t count,
                          hydra_status *status);

/* Runs each `start` on the call's `metadata`. After a refusal, too, the ends are still owed. */
bool hy_interceptors_start(const interceptors *all, hydra_call *call, hydra_status *refusal);

/* For a client's call whose metadata is set. A refusal pays the ends. `status` may be NULL. */
bool hy_interceptors_start_client(const interceptors *all, hydra_call *call, hydra_status *status);

/* Runs the ends that are owed, and counts a handler's call. Exactly once for a call. */
void hy_call_report_end(hydra_call *call, const hydra_status *status);

#endif
