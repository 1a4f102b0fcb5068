/* The queue: jobs within lanes, within parties, each in the order of its first job. */
#include "cluster/program/memory.h"
#include "manager/scheduler/private.h"

enum admission {
    IS_KNOWN = 1,
    IS_ADMITTED = 2,
    ADMISSION_BITS = 2,
    ADMISSIONS_PER_BYTE = 4,
};

static bool has_waited_longer(const scheduler_job *a, const scheduler_job *b) {
    int64_t a_place = a->turn_number > 0 ? a->turn_after_id : a->id;
    int64_t b_place = b->turn_number > 0 ? b->turn_after_id : b->id;
    return a_place != b_place ? a_place < b_place : a->turn_number < b->turn_number;
}

static bool job_goes_before(const void *job, const void *other) {
    const scheduler_job *a = job;
    const scheduler_job *b = other;
    if (a->priority != b->priority) {
        return a->priority > b->priority;
    }
    if (a->preference != b->preference) {
        return a->preference > b->preference;
    }
    return a->running_cpus != b->running_cpus ? a->running_cpus < b->running_cpus
                                              : has_waited_longer(a, b);
}

bool lane_goes_before(const void *lane, const void *other) {
    const party *own = ((const struct lane *)lane)->party;
    const party *rival = ((const struct lane *)other)->party;
    const scheduler_job *a = heap_first(&((const struct lane *)lane)->jobs);
    const scheduler_job *b = heap_first(&((const struct lane *)other)->jobs);
    if (own == rival || a->priority != b->priority) {
        return job_goes_before(a, b);
    }
    return own->burden != rival->burden ? own->burden < rival->burden : own->number < rival->number;
}

bool party_goes_before(const void *party, const void *other) {
    return lane_goes_before(heap_first(&((const struct party *)party)->lanes),
                            heap_first(&((const struct party *)other)->lanes));
}

party *party_create(scheduler *scheduler) {
    party *party = allocate(1, sizeof *party);
    party->scheduler = scheduler;
    party->number = scheduler->party_count++;
    party->lanes.goes_before = lane_goes_before;
    return party;
}

void party_destroy(party *party) {
    heap_free(&party->lanes);
    free(party);
}

static void put_party_in_order(party *party) {
    if (party->lanes.count > 0) {
        heap_put(&party->scheduler->parties, &party->item);
    } else {
        heap_remove(&party->scheduler->parties, &party->item);
    }
}

void party_set_burden(party *party, double burden) {
    party->burden = burden;
    put_party_in_order(party);
}

lane *lane_create(party *party, const lane_options *options) {
    scheduler *scheduler = party->scheduler;
    lane *lane = allocate(1, sizeof *lane);
    lane->scheduler = scheduler;
    lane->party = party;
    lane->options = *options;
    lane->ranking = ranking_join(scheduler, &options->weights);
    lane->jobs.goes_before = job_goes_before;
    lane->most_claims = MOST_CLAIMS_PER_LANE;
    return lane;
}

void lane_destroy(lane *lane) {
    ranking_leave(lane->ranking);
    heap_free(&lane->jobs);
    free(lane->admissions);
    free(lane->claims);
    free(lane);
}

/* ---- Which nodes a lane can use ---- */

static bool admits(lane *lane, size_t node) {
    const scheduler *scheduler = lane->scheduler;
    if (lane->options.is_fickle) {
        return lane->options.admits(node, lane->options.context);
    }
    if (lane->admissions_at != scheduler->reconsidered_at) {
        free(lane->admissions);
        lane->admissions = allocate(scheduler->machine_count / ADMISSIONS_PER_BYTE + 1, 1);
        lane->admissions_at = scheduler->reconsidered_at;
    }
    uint8_t *byte = &lane->admissions[node / ADMISSIONS_PER_BYTE];
    size_t shift = node % ADMISSIONS_PER_BYTE * ADMISSION_BITS;
    if (!(*byte >> shift & IS_KNOWN)) {
        bool is_admitted = lane->options.admits(node, lane->options.context);
        *byte |= (IS_KNOWN | (is_admitted ? IS_ADMITTED : 0)) << shift;
    }
    return *byte >> shift & IS_ADMITTED;
}

const capacity *lane_view(const lane *lane, const machine *machine, capacity *narrowed) {
    if (!machine->capacity.is_reserved) {
        return &machine->capacity;
    }
    *narrowed = machine->capacity;
    lane->options.narrow(machine->number, lane->options.context, narrowed);
    return narrowed;
}

bool lane_suits(lane *lane, const machine *machine) {
    if (!admits(lane, machine->number)) {
        return false;
    }
    capacity narrowed;
    const capacity *view = lane_view(lane, machine, &narrowed);
    return find_shortage(&lane->options.demand, view, &view->total) == NO_SHORTAGE;
}

/* ---- The order ---- */

void lane_set_aside(lane *lane) {
    heap_remove(&lane->party->lanes, &lane->item);
    LIST_INSERT_HEAD(&lane->scheduler->aside, lane, aside_link);
    lane->is_set_aside = true;
    put_party_in_order(lane->party);
}

static void put_in_order(lane *lane) {
    if (lane->is_set_aside) {
        LIST_REMOVE(lane, aside_link);
        lane->is_set_aside = false;
    }
    if (lane->jobs.count > 0) {
        heap_put(&lane->party->lanes, &lane->item);
    } else {
        heap_remove(&lane->party->lanes, &lane->item);
        claims_drop_all(lane);
    }
    put_party_in_order(lane->party);
}

void lanes_bring_back(scheduler *scheduler) {
    while (!LIST_EMPTY(&scheduler->aside)) {
        put_in_order(LIST_FIRST(&scheduler->aside));
    }
}

void scheduler_queue(scheduler_job *job, lane *lane) {
    if (job->lane && job->lane != lane) {
        heap_remove(&job->lane->jobs, &job->item);
        put_in_order(job->lane);
    }
    job->lane = lane;
    if (lane) {
        int64_t *newest_id = &lane->scheduler->newest_job_id;
        *newest_id = job->id > *newest_id ? job->id : *newest_id;
        heap_put(&lane->jobs, &job->item);
        put_in_order(lane);
    }
}

void lane_note_turn(lane *lane) {
    scheduler_job *job = heap_first(&lane->jobs);
    job->turn_after_id = lane->scheduler->newest_job_id;
    job->turn_number = ++lane->scheduler->turn_count;
    scheduler_queue(job, lane);
}
