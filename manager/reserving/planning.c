/* Choosing the nodes for a reservation. */
#include <inttypes.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "manager/nodes.h"
#include "manager/placing/rules.h"
#include "manager/reserving/reservations.h"
#include "manager/scheduler/requirements.h"
#include "manager/store/people.h"

typedef struct offer {
    node *node;
    int64_t cpus;       /* that no other reservation has, and that have their memory */
    int64_t quiet_cpus; /* those of them that no running task may still hold */
} offer;

static bool is_in_service(const node *node) {
    return node_is_member(node) && node->allocation_id == 0 && !node->guest.job && node->channel &&
           !node->is_drained;
}

bool reservation_is_short(const reservation *reservation) {
    int64_t cpus = 0;
    for (size_t i = 0; i < reservation->slice_count; i++) {
        const slice *slice = &reservation->slices[i];
        cpus += is_in_service(slice->node) && slice->node->cpus >= slice->cpus ? slice->cpus : 0;
    }
    return cpus < reservation->request->cpus;
}

/* ---- What each node can give ---- */

static int64_t memory_per_cpu(const reservation *reservation) {
    const Hydra__V1__Reservation *request = reservation->request;
    return (request->memory_bytes + request->cpus - 1) / request->cpus;
}

static int64_t count_left(const reservation *reservation, const node *node, calendar taken) {
    resources peak = calendar_peak(&taken, reservation->period);
    calendar_free(&taken);
    int64_t cpus = node->cpus - peak.cpus;
    int64_t memory_bytes = node->standing.capacity.total.memory_bytes - peak.memory_bytes;
    int64_t each_bytes = memory_per_cpu(reservation);
    if (each_bytes > 0 && memory_bytes / each_bytes < cpus) {
        cpus = memory_bytes / each_bytes;
    }
    return cpus > 0 ? cpus : 0;
}

/* Nodes that are kept for a class are used only if they are named. */
static bool is_candidate(const node *node, const hydra_nodeset *chosen, bool needs_sandbox) {
    return is_in_service(node) && (!needs_sandbox || node->report->can_sandbox) &&
           (hydra_nodeset_count(chosen) > 0
                ? hydra_nodeset_contains(chosen, node->name)
                : rules_admit(node->manager->rules, NO_CLASS, node, NULL));
}

static offer *gather_offers(const reservation *reservation, const hydra_nodeset *chosen,
                            size_t *count) {
    const manager *manager = reservation->manager;
    offer *offers = allocate(manager->node_count, sizeof *offers);
    int64_t now_ms = wall_clock_ms();
    user_record user;
    bool needs_sandbox =
        !store_get_user(manager->store, reservation->user, &user, NULL) || !user.is_administrator;
    *count = 0;
    for (size_t i = 0; i < manager->node_count; i++) {
        node *node = manager->nodes[i];
        if (is_candidate(node, chosen, needs_sandbox)) {
            offers[(*count)++] =
                (offer){node, count_left(reservation, node, node_reserved(node, reservation)),
                        count_left(reservation, node, node_booked(node, reservation, now_ms))};
        }
    }
    return offers;
}

/* ---- Choosing ---- */

static int64_t up_to(int64_t cpus, int64_t wanted) {
    return cpus < wanted ? cpus : wanted;
}

/* As few nodes as can be, so that wide tasks fit; then to displace none; then the smallest. */
static bool is_better(const offer *a, const offer *b, int64_t wanted) {
    if (up_to(a->cpus, wanted) != up_to(b->cpus, wanted)) {
        return a->cpus > b->cpus;
    }
    if (up_to(a->quiet_cpus, wanted) != up_to(b->quiet_cpus, wanted)) {
        return a->quiet_cpus > b->quiet_cpus;
    }
    return a->cpus < b->cpus;
}

static void take_slices(reservation *reservation, offer *offers, size_t offer_count) {
    slice *slices = allocate(offer_count, sizeof *slices);
    size_t count = 0;
    for (int64_t wanted = reservation->request->cpus; wanted > 0;) {
        offer *best = offers;
        for (offer *each = offers; each < offers + offer_count; each++) {
            best = is_better(each, best, wanted) ? each : best;
        }
        int64_t cpus = up_to(best->cpus, wanted);
        slices[count++] = (slice){
            .node = best->node, .cpus = cpus, .memory_bytes = cpus * memory_per_cpu(reservation)};
        wanted -= cpus;
        best->cpus = 0;
    }
    reservation_set_slices(reservation, must(reallocarray(slices, count, sizeof *slices)), count);
}

static const reservation *find_rival(const reservation *own, const offer *offers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        for (const slice *each = LIST_FIRST(&offers[i].node->slices); each;
             each = LIST_NEXT(each, node_link)) {
            if (each->reservation != own &&
                periods_overlap(each->reservation->period, own->period)) {
                return each->reservation;
            }
        }
    }
    return NULL;
}

static void explain_conflict(const reservation *reservation, int64_t cpus,
                             const struct reservation *rival, hydra_status *status) {
    int64_t each_bytes = memory_per_cpu(reservation);
    char *memory = each_bytes > 0
                       ? format_text(" with %s of memory each", size_roughly(each_bytes).text)
                       : copy_text("");
    char *cause = rival ? format_text("it overlaps reservation %" PRId64
                                      "; see \"hydractl reservation list\"",
                                      rival->id)
                        : copy_text("see \"hydractl nodes\"");
    hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                     "only %" PRId64 " of the %d CPUs%s can be had for all that time: %s", cpus,
                     reservation->request->cpus, memory, cause);
    free(cause);
    free(memory);
}

bool reservation_plan(reservation *reservation, hydra_status *status) {
    hydra_nodeset *chosen = node_set_parse(reservation->request->nodes, status);
    if (!chosen) {
        return false;
    }
    size_t count;
    offer *offers = gather_offers(reservation, chosen, &count);
    int64_t cpus = 0;
    for (size_t i = 0; i < count; i++) {
        cpus += offers[i].cpus;
    }
    bool ok = cpus >= reservation->request->cpus;
    if (ok) {
        take_slices(reservation, offers, count);
    } else {
        explain_conflict(reservation, cpus, find_rival(reservation, offers, count), status);
    }
    free(offers);
    hydra_nodeset_destroy(chosen);
    return ok;
}
