/* Remembering a silent node's attempts. */
#include "manager/absence.h"

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/attempt.h"

#define LONGEST_ABSENCE_MS MS_PER_DAY

typedef struct absence {
    struct event *expiry;
    uint64_t *attempt_ids;
    size_t count;
} absence;

static void on_expired(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    absence_end(context);
}

void absence_note_loss(attempt *attempt) {
    node *node = attempt->node;
    absence *absence = node->lease.absence;
    if (!absence) {
        absence = node->lease.absence = allocate(1, sizeof *absence);
        absence->expiry = must(evtimer_new(node->manager->loop.base, on_expired, node));
        timer_start(absence->expiry, LONGEST_ABSENCE_MS);
    }
    absence->attempt_ids = grow(absence->attempt_ids, absence->count, sizeof attempt->key.id);
    absence->attempt_ids[absence->count++] = attempt->key.id;
    task_output_free(&attempt->output); /* so that dropping it finds no file to remove */
}

static void forgive_loss(const attempt *attempt) {
    task *task = attempt->task;
    const job *job = task->job;
    if (task->setbacks.losses > 0 && attempt->key.generation == job->record.generation) {
        task->setbacks.losses--;
        store_save_setbacks(job->manager->store, job->record.id, task->number, &task->setbacks);
    }
}

void absence_note_return(const attempt *attempt) {
    absence *absence = attempt->node->lease.absence;
    for (size_t i = 0; absence && i < absence->count; i++) {
        if (absence->attempt_ids[i] == attempt->key.id) {
            absence->attempt_ids[i] = absence->attempt_ids[--absence->count];
            forgive_loss(attempt);
            return;
        }
    }
}

void absence_end(node *node) {
    absence *absence = node->lease.absence;
    for (size_t i = 0; absence && i < absence->count; i++) {
        task_output output = {.attempt_id = absence->attempt_ids[i]};
        store_resume_output(node->manager->store, &output);
        store_discard_output(node->manager->store, &output);
    }
    absence_free(absence);
    node->lease.absence = NULL;
}

void absence_free(absence *absence) {
    if (absence) {
        event_free(absence->expiry);
        free(absence->attempt_ids);
        free(absence);
    }
}
