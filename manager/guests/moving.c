/* Asking nodes that are drained, or near their end, for their guests. */
#include <inttypes.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/array.h"
#include "manager/guests/clusters.h"
#include "manager/guests/guest.h"
#include "manager/placing/need.h"

#define REVIEW_INTERVAL_MS 200
#define PAUSE_AFTER_REFUSAL_MS 10000

/* ---- Asking ---- */

/* The attempt may be gone by the time that its node answers. */
typedef struct question {
    manager *manager;
    uint64_t attempt_id;
} question;

static guest *find_guest(const manager *manager, uint64_t attempt_id) {
    guest *each = LIST_FIRST(&manager->guests);
    while (each && each->attempt->key.id != attempt_id) {
        each = LIST_NEXT(each, link);
    }
    return each;
}

static void on_answer(const Hydra__V1__SaveGuestResponse *reply, const hydra_status *status,
                      void *context) {
    question *question = context;
    guest *guest = find_guest(question->manager, question->attempt_id);
    free(question);
    if (reply || !guest) {
        return;
    }
    guest->is_asked = false;
    if (status->code != HYDRA_UNAVAILABLE && status->code != HYDRA_CANCELLED) {
        const attempt *attempt = guest->attempt;
        guest->refused_ms = monotonic_ms();
        log_warning("the guest of job %" PRId64 " task %" PRId64 " cannot leave %s yet: %s",
                    attempt->key.job, array_task_id(attempt->task->job->spec, attempt->key.task),
                    attempt->node->name, status->message);
    }
}

static void ask_for(guest *guest) {
    const attempt *attempt = guest->attempt;
    question *asked = allocate(1, sizeof *asked);
    *asked = (question){attempt->node->manager, attempt->key.id};
    Hydra__V1__SaveGuestRequest request = HYDRA__V1__SAVE_GUEST_REQUEST__INIT;
    request.attempt_id = attempt->key.id;
    guest->is_asked = true;
    hydra_status status;
    if (!hydra_v1_node_tasks_save_guest_async(attempt->node->channel, &request, NULL, on_answer,
                                              asked, &status)) {
        on_answer(NULL, &status, asked);
    }
}

/* ---- Deciding ---- */

static bool may_ask(const guest *guest) {
    const attempt *attempt = guest->attempt;
    return attempt->stream && !attempt->outcome && attempt->node->channel && !guest->is_asked &&
           (guest->refused_ms == 0 || monotonic_ms() - guest->refused_ms > PAUSE_AFTER_REFUSAL_MS);
}

/* A task that no other node could run finishes on a drained one, if it has an end. */
static bool must_leave(const attempt *attempt) {
    job *job = attempt->task->job;
    int64_t closing_ms = node_closing_ms(attempt->node);
    return (closing_ms != 0 && wall_clock_ms() >= closing_ms) ||
           (job->virtual_cluster ? node_is_emptying(attempt->node)
                                 : attempt->node->is_drained && need_can_be_met(job));
}

static void review(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    manager *manager = context;
    if (manager->stopping || LIST_EMPTY(&manager->guests)) {
        return;
    }
    for (guest *each = LIST_FIRST(&manager->guests); each; each = LIST_NEXT(each, link)) {
        if (may_ask(each) && must_leave(each->attempt)) {
            ask_for(each);
        }
        /* Each time, since saving may be slow, and the guest may attach again before it pauses. */
        if (each->is_asked) {
            virtual_cluster_note_move(each->attempt->task);
        }
    }
    timer_start(manager->guest_timer, REVIEW_INTERVAL_MS);
}

/* ---- The list ---- */

guest *guest_create(attempt *attempt) {
    manager *manager = attempt->node->manager;
    if (!manager->guest_timer) {
        manager->guest_timer = must(evtimer_new(manager->loop.base, review, manager));
    }
    if (LIST_EMPTY(&manager->guests)) {
        timer_start(manager->guest_timer, REVIEW_INTERVAL_MS);
    }
    guest *guest = allocate(1, sizeof *guest);
    guest->attempt = attempt;
    LIST_INSERT_HEAD(&manager->guests, guest, link);
    return guest;
}

void guest_destroy(guest *guest) {
    if (guest) {
        LIST_REMOVE(guest, link);
        hy_hasher_reset(&guest->hasher);
        free(guest);
    }
}
