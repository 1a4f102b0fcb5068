/* The Guests service, and its list of the guests that run or are on their way. */
#include "manager/services/guests.h"

#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/array.h"
#include "manager/guests/guest.h"

#define LONGEST_LISTING 1000

typedef struct listing {
    Hydra__V1__RunningGuest guests[LONGEST_LISTING];
    size_t count;
} listing;

/* NULL if the listing is full. */
static Hydra__V1__RunningGuest *add_row(listing *listing, job *job, int64_t task) {
    if (listing->count == LONGEST_LISTING) {
        return NULL;
    }
    Hydra__V1__RunningGuest *row = &listing->guests[listing->count++];
    hydra__v1__running_guest__init(row);
    row->job_id = job->record.id;
    row->task_id = array_task_id(job->spec, task);
    row->user = job->record.user_name;
    row->image = job->spec->image->name;
    row->cpus = (int32_t)job->demand.cpus;
    row->memory_bytes = job->demand.memory_bytes;
    row->virtual_cluster = job->spec->virtual_cluster;
    return row;
}

static void add_attempt(listing *listing, const attempt *attempt) {
    job *job = attempt->task->job;
    bool is_saved = attempt->outcome && attempt->outcome->kind == HYDRA__V1__OUTCOME__KIND__SAVED;
    Hydra__V1__RunningGuest *row =
        !attempt->outcome || is_saved ? add_row(listing, job, attempt->key.task) : NULL;
    if (row) {
        row->state = is_saved || attempt->guest->is_asked
                         ? HYDRA__V1__RUNNING_GUEST__STATE__SAVING
                         : HYDRA__V1__RUNNING_GUEST__STATE__RUNNING;
        row->node = attempt->node->name;
        row->acceleration = attempt_acceleration(attempt);
        row->move_count = attempt->guest->move_count;
    }
}

/* The store is asked, since after a restart a task is in memory only once it has started again. */
static void add_saved(listing *listing, job *job) {
    saved_guest save = {0};
    while (listing->count < LONGEST_LISTING &&
           store_next_save(job->manager->store, job->record.id, save.output.task, &save, NULL)) {
        const task *task = job_find_task(job, save.output.task);
        if (task ? task->is_queued && task->save : save.output.task >= job->next_old) {
            Hydra__V1__RunningGuest *row = add_row(listing, job, save.output.task);
            row->state = HYDRA__V1__RUNNING_GUEST__STATE__SAVED;
            row->move_count = save.move_count;
        }
        task_output_free(&save.output);
    }
}

static void add_job(listing *listing, job *job) {
    for (const task *task = TAILQ_FIRST(&job->started); task; task = TAILQ_NEXT(task, link)) {
        for (const attempt *each = LIST_FIRST(&task->attempts); each;
             each = LIST_NEXT(each, task_link)) {
            add_attempt(listing, each);
        }
    }
    add_saved(listing, job);
}

static int compare_rows(const void *first, const void *second) {
    const Hydra__V1__RunningGuest *a = first;
    const Hydra__V1__RunningGuest *b = second;
    int64_t difference = a->job_id != b->job_id ? a->job_id - b->job_id : a->task_id - b->task_id;
    return (difference > 0) - (difference < 0);
}

static void list_guests(hydra_v1_guests_list_guests_call *call,
                        const Hydra__V1__ListGuestsRequest *request, void *state) {
    (void)request;
    manager *manager = state;
    listing *found = allocate(1, sizeof *found);
    for (size_t i = 0; i < manager->job_count && found->count < LONGEST_LISTING; i++) {
        job *job = manager->jobs[i];
        if (job->spec->image &&
            access_may_see(manager, call->base, job->record.owner, job->record.project)) {
            add_job(found, job);
        }
    }
    qsort(found->guests, found->count, sizeof *found->guests, compare_rows);
    Hydra__V1__RunningGuest *rows[LONGEST_LISTING];
    for (size_t i = 0; i < found->count; i++) {
        rows[i] = &found->guests[i];
    }
    Hydra__V1__ListGuestsResponse reply = HYDRA__V1__LIST_GUESTS_RESPONSE__INIT;
    reply.guests = rows;
    reply.n_guests = found->count;
    hydra_v1_guests_list_guests_reply(call, &reply);
    free(found);
}

void guests_serve(manager *manager) {
    static const hydra_v1_guests_handlers handlers = {
        .list_guests = list_guests,
        .create_virtual_cluster = handle_create_virtual_cluster,
        .list_virtual_clusters = handle_list_virtual_clusters,
        .remove_virtual_cluster = handle_remove_virtual_cluster,
    };
    hydra_v1_guests_serve(manager->server, &handlers, manager);
}
