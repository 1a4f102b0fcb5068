/* The list of reservations, and their beginnings and ends. */
#include "manager/reserving/reservations.h"

#include <inttypes.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/nodes.h"
#include "manager/placing/dispatch.h"
#include "manager/placing/need.h"

/* Timers follow the monotonic clock, and reservations one that can be set. */
#define CHECK_INTERVAL_MS 1000

/* A node that is away may be back in time, so slices move only when the start is this near. */
#define MOVING_LEAD_MS (10LL * 60 * MS_PER_SECOND)

/* ---- Jobs ---- */

void reservation_add_job(job *job) {
    job->reservation =
        job->spec->reservation ? reservations_find(job->manager, job->spec->reservation) : NULL;
    if (job->reservation) {
        LIST_INSERT_HEAD(&job->reservation->jobs, job, reservation_link);
    }
}

void reservation_remove_job(job *job) {
    if (job->reservation) {
        LIST_REMOVE(job, reservation_link);
        job->reservation = NULL;
    }
}

/* ---- One reservation ---- */

reservation *reservation_create(manager *manager, int64_t user,
                                const Hydra__V1__Reservation *request) {
    reservations *all = manager->reservations;
    reservation *made = allocate(1, sizeof *made);
    made->manager = manager;
    made->user = user;
    made->request = copy_message(&request->base);
    made->period = (period){request->start_ms, request->end_ms};
    reservation *later = TAILQ_FIRST(&all->list);
    while (later && later->period.start_ms <= request->start_ms) {
        later = TAILQ_NEXT(later, link);
    }
    if (later) {
        TAILQ_INSERT_BEFORE(later, made, link);
    } else {
        TAILQ_INSERT_TAIL(&all->list, made, link);
    }
    all->count++;
    timer_start(all->timer, 0);
    return made;
}

void reservation_set_slices(reservation *reservation, slice *slices, size_t count) {
    for (size_t i = 0; i < reservation->slice_count; i++) {
        LIST_REMOVE(&reservation->slices[i], node_link);
        dispatch_note_node(reservation->slices[i].node);
    }
    free(reservation->slices);
    reservation->slices = slices;
    reservation->slice_count = count;
    for (size_t i = 0; i < count; i++) {
        slices[i].reservation = reservation;
        LIST_INSERT_HEAD(&slices[i].node->slices, &slices[i], node_link);
        dispatch_note_node(slices[i].node);
    }
    scheduler_reconsider(reservation->manager->dispatch->scheduler);
}

void reservation_destroy(reservation *reservation) {
    reservations *all = reservation->manager->reservations;
    for (job *job; (job = LIST_FIRST(&reservation->jobs));) {
        reservation_remove_job(job);
        need_release(job);
        dispatch_note_job(job);
    }
    reservation_set_slices(reservation, NULL, 0);
    TAILQ_REMOVE(&all->list, reservation, link);
    all->count--;
    hydra_message_free(reservation->request);
    free(reservation);
}

const slice *reservation_slice(const reservation *reservation, const node *node) {
    const slice *each = reservation ? LIST_FIRST(&node->slices) : NULL;
    while (each && each->reservation != reservation) {
        each = LIST_NEXT(each, node_link);
    }
    return each;
}

reservation *reservations_find(const manager *manager, int64_t id) {
    reservation *each = TAILQ_FIRST(&manager->reservations->list);
    while (each && (each->id != id || id == 0)) {
        each = TAILQ_NEXT(each, link);
    }
    return each;
}

Hydra__V1__Reservation *reservation_describe(const reservation *reservation) {
    size_t count = reservation->slice_count;
    Hydra__V1__Reservation__Slice *slices = allocate(count, sizeof *slices);
    Hydra__V1__Reservation made = *reservation->request;
    made.id = reservation->id;
    made.slices = allocate(count, sizeof(Hydra__V1__Reservation__Slice *));
    made.n_slices = count;
    made.notice = "";
    for (size_t i = 0; i < count; i++) {
        made.slices[i] = &slices[i];
        hydra__v1__reservation__slice__init(&slices[i]);
        slices[i].node = reservation->slices[i].node->name;
        slices[i].cpus = (int32_t)reservation->slices[i].cpus;
        slices[i].memory_bytes = reservation->slices[i].memory_bytes;
    }
    Hydra__V1__Reservation *copy = copy_message(&made.base);
    free(made.slices);
    free(slices);
    return copy;
}

/* ---- Time ---- */

static void begin(reservation *reservation) {
    reservation->has_begun = true;
    for (job *each = LIST_FIRST(&reservation->jobs); each;
         each = LIST_NEXT(each, reservation_link)) {
        dispatch_note_job(each);
    }
}

static void move_if_short(reservation *reservation) {
    manager *manager = reservation->manager;
    if (manager->awaited_node_count == 0 && reservation_is_short(reservation) &&
        reservation_plan(reservation, NULL)) {
        log_info("moved reservation %" PRId64 " off a node that cannot keep it", reservation->id);
        Hydra__V1__Reservation *moved = reservation_describe(reservation);
        store_move_reservation(manager->store, moved);
        hydra_message_free(moved);
    }
}

/* Returns when it next needs a look. */
static int64_t keep_time(reservation *reservation, int64_t now_ms) {
    period period = reservation->period;
    if (reservation->id == 0) {
        return FOREVER;
    }
    if (now_ms >= period.end_ms) {
        reservation_destroy(reservation);
        return FOREVER;
    }
    if (now_ms >= period.start_ms - MOVING_LEAD_MS) {
        move_if_short(reservation);
    }
    if (now_ms >= period.start_ms && !reservation->has_begun) {
        begin(reservation);
    }
    return reservation->has_begun ? period.end_ms : period.start_ms;
}

static void on_timer(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    manager *manager = context;
    reservations *all = manager->reservations;
    int64_t now_ms = wall_clock_ms();
    int64_t next_ms = now_ms + CHECK_INTERVAL_MS;
    for (reservation *each = TAILQ_FIRST(&all->list), *next; each && !manager->stopping;
         each = next) {
        next = TAILQ_NEXT(each, link);
        int64_t due_ms = keep_time(each, now_ms);
        next_ms = due_ms < next_ms ? due_ms : next_ms;
    }
    if (all->count > 0) {
        timer_start(all->timer, next_ms > now_ms ? next_ms - now_ms : 0);
    }
}

/* ---- The list ---- */

static node *find_node(const manager *manager, const char *name) {
    credential credential;
    return store_find_node_credential(manager->store, name, &credential, NULL)
               ? nodes_find(manager, credential.id)
               : NULL;
}

static void restore(manager *manager, int64_t user, const Hydra__V1__Reservation *saved) {
    slice *slices = allocate(saved->n_slices, sizeof *slices);
    size_t count = 0;
    for (size_t i = 0; i < saved->n_slices; i++) {
        slices[count] = (slice){.node = find_node(manager, saved->slices[i]->node),
                                .cpus = saved->slices[i]->cpus,
                                .memory_bytes = saved->slices[i]->memory_bytes};
        count += slices[count].node != NULL;
    }
    reservation *restored = reservation_create(manager, user, saved);
    restored->id = saved->id;
    reservation_set_slices(restored, slices, count);
}

bool reservations_load(manager *manager, hydra_status *status) {
    manager->reservations = allocate(1, sizeof *manager->reservations);
    TAILQ_INIT(&manager->reservations->list);
    manager->reservations->timer = must(evtimer_new(manager->loop.base, on_timer, manager));
    int64_t id = 0;
    int64_t user;
    for (Hydra__V1__Reservation *saved;
         (saved = store_next_reservation(manager->store, id, &user, status));) {
        id = saved->id;
        restore(manager, user, saved);
        hydra_message_free(saved);
    }
    return status->code == HYDRA_NOT_FOUND;
}

void reservations_free(manager *manager) {
    reservations *all = manager->reservations;
    if (!all) {
        return;
    }
    for (reservation *each = TAILQ_FIRST(&all->list), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        reservation_destroy(each);
    }
    event_free(all->timer);
    free(all);
}
