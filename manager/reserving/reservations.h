/* The reservations that have not ended. Each holds a slice of one or more nodes. */
#ifndef HYDRA_MANAGER_RESERVING_RESERVATIONS_H
#define HYDRA_MANAGER_RESERVING_RESERVATIONS_H

#include "manager/job.h"
#include "manager/scheduler/calendar.h"
#include "manager/store/reservations.h"

#define MOST_RESERVATIONS 1000

typedef struct slice {
    LIST_ENTRY(slice) node_link;
    struct reservation *reservation;
    struct node *node;
    int64_t cpus;
    int64_t memory_bytes;
} slice;

typedef struct reservation {
    TAILQ_ENTRY(reservation) link;
    manager *manager;
    int64_t id; /* 0 until it is on disk */
    int64_t user;
    Hydra__V1__Reservation *request; /* without its slices */
    period period;
    bool has_begun;
    slice *slices;
    size_t slice_count;
    LIST_HEAD(, job) jobs;
} reservation;

typedef struct reservations {
    TAILQ_HEAD(, reservation) list; /* by their start */
    size_t count;
    struct event *timer;
} reservations;

/* ---- reservations.c ---- */

/* Once the nodes are loaded, and before the jobs are. */
bool reservations_load(manager *manager, hydra_status *status);

/* Once the jobs are gone, and before the nodes are. */
void reservations_free(manager *manager);

/* Copies the request. It has no slices yet. */
reservation *reservation_create(manager *manager, int64_t user,
                                const Hydra__V1__Reservation *request);

/* Its jobs go on as ordinary ones. */
void reservation_destroy(reservation *reservation);

/* Takes `slices`, in place of any that it has. */
void reservation_set_slices(reservation *reservation, slice *slices, size_t count);

/* Its slice of the node, or NULL. Accepts NULL. */
const slice *reservation_slice(const reservation *reservation, const struct node *node);

/* NULL if it has ended. */
reservation *reservations_find(const manager *manager, int64_t id);

/* For hydra_message_free(). */
Hydra__V1__Reservation *reservation_describe(const reservation *reservation);

/* Tie a job to the reservation that its spec names, if that has not ended; and untie it. */
void reservation_add_job(job *job);
void reservation_remove_job(job *job);

/* ---- planning.c ---- */

/* Gives it slices of the nodes that are in service, or leaves it as it is and says why not. */
bool reservation_plan(reservation *reservation, hydra_status *status);

/* Whether one of its nodes is down or drained, or has too few CPUs now. */
bool reservation_is_short(const reservation *reservation);

/* ---- limits.c ---- */

/* With every one present. */
bool reservation_limits_read(store *store, Hydra__V1__ReservationLimits *limits,
                             hydra_status *status);
bool reservation_limits_check(const Hydra__V1__ReservationLimits *changes, hydra_status *status);

/* Whether someone who is no administrator may have it, with their others. */
bool reservation_is_within_limits(const reservation *reservation, hydra_status *status);

/* ---- backfill.c ---- */

/* What was reserved of the node, but for `except`, which may be NULL. Free the calendar. */
calendar node_reserved(const struct node *node, const reservation *except);

/* The same, and its running tasks until their time limits. */
calendar node_booked(const struct node *node, const reservation *except, int64_t now_ms);

/*
 * Cuts the node's capacity down to what a task may use that starts now and has this time limit, or
 * none for 0. It runs in `own`, unless that is NULL.
 */
void reservations_narrow(const struct node *node, const reservation *own, int64_t time_limit_ms,
                         capacity *capacity);

/* For the end of a round: displaces tasks that keep a reserved one waiting. Returns whether it did.
 */
bool reservations_make_room(manager *manager);

#endif
