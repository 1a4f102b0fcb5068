/* The Reservations service. */
#include "manager/reserving/reservations.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "hydra/v1/reservations.hydra.h"
#include "manager/access.h"
#include "manager/nodes.h"
#include "manager/people/lookup.h"
#include "manager/placing/dispatch.h"
#include "manager/services/services.h"

#define LONGEST_NAME_BYTES 200
#define LONGEST_NODE_SET_BYTES 4096
#define TOLERATED_LATENESS_MS (5LL * 60 * MS_PER_SECOND)
#define FURTHEST_END_MS (3660 * MS_PER_DAY)

/* A call that waits for the disk. */
typedef struct pending {
    manager *manager;
    hydra_call *call;
    request_key key;
    reservation *made;
    int64_t id;
} pending;

static pending *keep(pending value) {
    pending *kept = allocate(1, sizeof *kept);
    *kept = value;
    return kept;
}

/* ---- Showing one ---- */

static bool may_displace(const reservation *reservation) {
    int64_t now_ms = wall_clock_ms();
    bool may = false;
    for (size_t i = 0; i < reservation->slice_count && !may; i++) {
        const node *node = reservation->slices[i].node;
        calendar booked = node_booked(node, NULL, now_ms);
        resources peak = calendar_peak(&booked, reservation->period);
        may = peak.cpus > node->cpus ||
              peak.memory_bytes > node->standing.capacity.total.memory_bytes;
        calendar_free(&booked);
    }
    return may;
}

static char *find_notice(const reservation *reservation) {
    if (reservation_is_short(reservation)) {
        return "some of its nodes are away; it moves to others, if any have room, near its start";
    }
    return may_displace(reservation) ? "tasks that were already running may be in its way, and "
                                       "will then start again elsewhere"
                                     : "";
}

/* For hydra_message_free(). */
static Hydra__V1__Reservation *show(const reservation *reservation, const hydra_call *call) {
    Hydra__V1__Reservation *whole = reservation_describe(reservation);
    Hydra__V1__Reservation shown = *whole;
    shown.notice = find_notice(reservation);
    if (!access_may_act_for(reservation->manager, call, reservation->user)) {
        shown.name = shown.user = "";
    }
    Hydra__V1__Reservation *copy = copy_message(&shown.base);
    hydra_message_free(whole);
    return copy;
}

/* ---- Reserving ---- */

static const char *find_fault(const Hydra__V1__Reservation *wanted, int64_t now_ms) {
    if (wanted->cpus < 1) {
        return "a reservation needs at least one CPU";
    }
    if (wanted->memory_bytes < 0 || wanted->memory_bytes > SIZE_MAX_BYTES) {
        return "the memory must be from 0 to 2^50 bytes";
    }
    if (strlen(wanted->name) > LONGEST_NAME_BYTES ||
        strlen(wanted->nodes) > LONGEST_NODE_SET_BYTES) {
        return "the name may have 200 bytes, and the node set 4096";
    }
    if (wanted->start_ms != 0 && wanted->start_ms < now_ms - TOLERATED_LATENESS_MS) {
        return "the start has passed, by the manager's clock";
    }
    if (wanted->end_ms <= wanted->start_ms || wanted->end_ms <= now_ms) {
        return "the end must be after the start, and after now";
    }
    return wanted->end_ms > now_ms + FURTHEST_END_MS ? "the end is over ten years away" : NULL;
}

static bool find_holder(manager *manager, const hydra_call *call, const char *name,
                        user_record *user, hydra_status *status) {
    if (!store_get_user(manager->store, access_user(call), user, status)) {
        return false;
    }
    if (!name[0] || !strcmp(name, user->name)) {
        return true;
    }
    return user->is_administrator
               ? find_user(manager, name, user, status)
               : hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                                  "only an administrator may reserve for another user");
}

static reservation *draft(manager *manager, const hydra_call *call,
                          const Hydra__V1__Reservation *wanted, hydra_status *status) {
    int64_t now_ms = wall_clock_ms();
    const char *fault = wanted ? find_fault(wanted, now_ms) : "reservation is missing";
    if (fault) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s", fault);
        return NULL;
    }
    if (manager->reservations->count >= MOST_RESERVATIONS) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                         "the cluster has its limit of %d reservations", MOST_RESERVATIONS);
        return NULL;
    }
    user_record user;
    if (!find_holder(manager, call, wanted->user, &user, status)) {
        return NULL;
    }
    Hydra__V1__Reservation kept = HYDRA__V1__RESERVATION__INIT;
    kept.user = user.name;
    kept.name = wanted->name;
    kept.cpus = wanted->cpus;
    kept.memory_bytes = wanted->memory_bytes;
    kept.start_ms = wanted->start_ms > now_ms ? wanted->start_ms : now_ms;
    kept.end_ms = wanted->end_ms;
    kept.nodes = wanted->nodes;
    return reservation_create(manager, user.id, &kept);
}

/* Returns whether the request has been made before, and then answers it. */
static bool answer_repeat(manager *manager, hydra_call *call, request_key key) {
    int64_t user;
    Hydra__V1__Reservation *earlier = store_find_reservation(manager->store, key, &user, NULL);
    if (earlier) {
        reply_or_fail(call, earlier, NULL);
    }
    return earlier != NULL;
}

static void on_added(const hydra_status *status, int64_t id, void *context) {
    pending *pending = context;
    if (status->code == HYDRA_OK) {
        pending->made->id = id;
        timer_start(pending->manager->reservations->timer, 0);
        reply_or_fail(pending->call, show(pending->made, pending->call), status);
    } else {
        reservation_destroy(pending->made);
        if (!answer_repeat(pending->manager, pending->call, pending->key)) {
            fail_call(pending->call, status);
        }
    }
    free(pending);
}

/* It holds its slices while it is being written, so that a second request cannot take them. */
static void reserve(hydra_v1_reservations_reserve_call *call,
                    const Hydra__V1__ReserveRequest *request, void *state) {
    manager *manager = state;
    request_key key;
    if (!accept_request_id(call->base, request->request_id, &key) ||
        answer_repeat(manager, call->base, key)) {
        return;
    }
    dispatch_catch_up(manager);
    hydra_status status;
    reservation *made = draft(manager, call->base, request->reservation, &status);
    if (made && reservation_plan(made, &status) &&
        (access_is_administrator(manager, call->base) ||
         reservation_is_within_limits(made, &status))) {
        Hydra__V1__Reservation *saved = reservation_describe(made);
        store_add_reservation(manager->store, saved, made->user, key, on_added,
                              keep((pending){manager, call->base, key, made, 0}));
        hydra_message_free(saved);
        return;
    }
    if (made) {
        reservation_destroy(made);
    }
    fail_call(call->base, &status);
}

/* ---- Cancelling ---- */

static void on_cancelled(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    pending *pending = context;
    hydra_status status = *written;
    Hydra__V1__Reservation *reply = NULL;
    if (written->code == HYDRA_OK) {
        reservation *cancelled = reservations_find(pending->manager, pending->id);
        if (cancelled) {
            reservation_destroy(cancelled);
        }
        int64_t user;
        reply = store_get_reservation(pending->manager->store, pending->id, &user, &status);
    }
    reply_or_fail(pending->call, reply, &status);
    free(pending);
}

static void cancel_reservation(hydra_v1_reservations_cancel_reservation_call *call,
                               const Hydra__V1__CancelReservationRequest *request, void *state) {
    manager *manager = state;
    int64_t user;
    hydra_status status;
    Hydra__V1__Reservation *saved =
        store_get_reservation(manager->store, request->id, &user, &status);
    if (saved && access_may_act_for(manager, call->base, user)) {
        store_cancel_reservation(
            manager->store, request->id, on_cancelled,
            keep((pending){.manager = manager, .call = call->base, .id = request->id}));
    } else if (saved || status.code == HYDRA_NOT_FOUND) {
        hydra_call_fail(call->base, HYDRA_NOT_FOUND, "you have no reservation %" PRId64,
                        request->id);
    } else {
        fail_call(call->base, &status);
    }
    hydra_message_free(saved);
}

/* ---- The list, and the limits ---- */

static void list_reservations(hydra_v1_reservations_list_reservations_call *call,
                              const Hydra__V1__ListReservationsRequest *request, void *state) {
    (void)request;
    manager *manager = state;
    Hydra__V1__ReservationLimits limits;
    hydra_status status;
    if (!reservation_limits_read(manager->store, &limits, &status)) {
        fail_call(call->base, &status);
        return;
    }
    Hydra__V1__ListReservationsResponse reply = HYDRA__V1__LIST_RESERVATIONS_RESPONSE__INIT;
    reply.limits = &limits;
    reply.cluster_cpus = (int32_t)manager->offered_cpus;
    message_list shown = {0};
    for (const reservation *each = TAILQ_FIRST(&manager->reservations->list); each;
         each = TAILQ_NEXT(each, link)) {
        if (each->id != 0) {
            message_list_take(&shown, show(each, call->base));
        }
    }
    reply.reservations = (Hydra__V1__Reservation **)shown.items;
    reply.n_reservations = shown.count;
    hydra_v1_reservations_list_reservations_reply(call, &reply);
    message_list_free(&shown);
}

static void on_limits_saved(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    pending *pending = context;
    hydra_status status = *written;
    Hydra__V1__ReservationLimits limits;
    if (written->code == HYDRA_OK &&
        reservation_limits_read(pending->manager->store, &limits, &status)) {
        hydra_stub_reply(pending->call, &limits.base);
    } else {
        fail_call(pending->call, &status);
    }
    free(pending);
}

static void change_limits(hydra_v1_reservations_change_reservation_limits_call *call,
                          const Hydra__V1__ReservationLimits *request, void *state) {
    manager *manager = state;
    hydra_status status;
    if (reservation_limits_check(request, &status)) {
        store_save_reservation_limits(manager->store, request, on_limits_saved,
                                      keep((pending){.manager = manager, .call = call->base}));
    } else {
        fail_call(call->base, &status);
    }
}

void reservations_serve(manager *manager) {
    static const hydra_v1_reservations_handlers handlers = {
        .reserve = reserve,
        .cancel_reservation = cancel_reservation,
        .list_reservations = list_reservations,
        .change_reservation_limits = change_limits,
    };
    hydra_v1_reservations_serve(manager->server, &handlers, manager);
}
