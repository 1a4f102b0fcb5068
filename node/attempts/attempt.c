/* An attempt's life on the node: getting its supplies and devices, and running it in a slot. */
#include "node/attempts/attempt.h"

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "node/attempts/workers.h"
#include "node/probes/kernel_files.h"
#include "node/ranks/crew.h"
#include "node/sandbox/host.h"
#include "node/sandbox/places.h"

#define DEEPEST_PROCESS_TREE 1000

attempt *attempt_create(node *node, const Hydra__V1__AttemptKey *key) {
    attempt *attempt = allocate(1, sizeof *attempt);
    attempt->node = node;
    attempt->key = copy_message(&key->base);
    TAILQ_INSERT_TAIL(&node->attempts, attempt, link);
    return attempt;
}

static void let_go_of_supplies(attempt *attempt) {
    guest_control_destroy(attempt->guest);
    attempt->guest = NULL;
    provision_release(attempt->provision);
    attempt->provision = NULL;
    hydra_message_free(attempt->assignment);
    attempt->assignment = NULL;
}

static void let_go_of_devices(attempt *attempt) {
    device_claim *claim = attempt->claim;
    attempt->claim = NULL;
    claim_release(claim);
}

static void release_when_ended(const slot_outcome *ended, void *claim) {
    (void)ended;
    claim_release(claim);
}

void attempt_destroy(attempt *attempt) {
    if (attempt->crew) {
        crew_leave(attempt);
    }
    if (attempt->slot) {
        slot_abandon_to(attempt->slot, attempt->claim ? release_when_ended : NULL, attempt->claim);
    } else {
        let_go_of_devices(attempt);
    }
    workers_close(attempt->worker_socket);
    capture_close(attempt, false);
    let_go_of_supplies(attempt);
    for (int i = 0; i < ATTEMPT_STREAM_COUNT; i++) {
        capture_set_sent(attempt, i, attempt->spools[i].size_bytes);
        spool_free(&attempt->spools[i]);
    }
    TAILQ_REMOVE(&attempt->node->attempts, attempt, link);
    hydra_message_free(attempt->key);
    hydra_message_free(attempt->outcome);
    hydra_message_free(attempt->traffic);
    free(attempt);
}

/* ---- Running ---- */

void attempt_conclude(attempt *attempt, const Hydra__V1__Outcome *outcome) {
    attempt->outcome = copy_message(&outcome->base);
    let_go_of_supplies(attempt);
    let_go_of_devices(attempt);
    delivery_pump(attempt);
    if (attempt->crew) {
        crew_note_outcome(attempt);
    }
}

static void fail(attempt *attempt, Hydra__V1__Outcome__Kind kind, const hydra_status *status) {
    char reason[HYDRA_STATUS_MESSAGE_SIZE];
    Hydra__V1__Outcome outcome =
        outcome_with_reason(kind, escape_text(status->message, reason, sizeof reason));
    capture_close(attempt, false);
    attempt_conclude(attempt, &outcome);
}

void attempt_note_end(attempt *attempt, const slot_outcome *ended) {
    attempt->slot = NULL;
    attempt->has_had_sigterm = ended->has_had_sigterm;
    capture_close(attempt, true);
    cache_note_outcome(attempt->node->cache, ended);
    Hydra__V1__Outcome outcome = slot_outcome_message(ended);
    attempt_conclude(attempt, &outcome);
}

static void on_ended(const slot_outcome *ended, void *attempt) {
    attempt_note_end(attempt, ended);
}

static bool order_slot(attempt *attempt, const Hydra__Node__Order *order, hydra_status *status) {
    int streams[SLOT_STREAM_COUNT] = {-1, -1, -1, -1};
    if (order->guest) {
        streams[SLOT_INPUT] = guest_control_take_runner_end(attempt->guest);
    }
    bool has_files = order->n_outputs > 0 || order->guest;
    if (capture_open(attempt, has_files ? SLOT_FILES + 1 : SLOT_FILES, streams, status)) {
        attempt->slot = slots_run(attempt->node->slots, order, streams, on_ended, attempt, status);
    }
    slot_close_streams(streams);
    return attempt->slot != NULL;
}

void attempt_describe(const attempt *attempt, const Hydra__V1__Assignment *assignment,
                      int64_t memory_bytes, Hydra__Node__Order *order) {
    order->outputs = assignment->outputs;
    order->n_outputs = assignment->n_outputs;
    order->memory_bytes = memory_bytes;
    const memory_limits *limits = &attempt->node->memory_limits;
    if (memory_bytes > 0 && limits->cgroup_prefix) {
        order->memory_limits = limits->method;
        order->cgroup_prefix = text_as_bytes(limits->cgroup_prefix);
    }
    if (attempt->provision) {
        provision_describe(attempt->provision, order);
    }
}

/* The node's own variables come last, so they overrule the job's. */
void attempt_process_make(attempt_process *made, const attempt *attempt,
                          const Hydra__V1__Assignment *assignment,
                          const Hydra__Node__Order *order) {
    ProtobufCBinaryData unit = order->unit_directory;
    unit = order->confinement && unit.len ? text_as_bytes(INNER_UNIT) : unit;
    claim_variables(attempt->claim, order->confinement != NULL, made->own);
    made->own[DEVICE_VARIABLE_COUNT] =
        format_text("HYDRA_UNIT=%.*s", (int)unit.len, unit.len ? (char *)unit.data : "");

    Hydra__V1__Process *process = &made->process;
    *process = *assignment->process;
    process->environment =
        allocate(process->n_environment + COUNT_OF(made->own), sizeof *process->environment);
    for (size_t i = 0; i < process->n_environment; i++) {
        process->environment[i] = assignment->process->environment[i];
    }
    for (size_t i = 0; i < COUNT_OF(made->own); i++) {
        process->environment[process->n_environment++] = text_as_bytes(made->own[i]);
    }
}

void attempt_process_free(attempt_process *made) {
    free(made->process.environment);
    for (size_t i = 0; i < COUNT_OF(made->own); i++) {
        free(made->own[i]);
    }
}

/* `order` may have a confinement, and has nothing else yet. */
static bool start_process(attempt *attempt, const Hydra__V1__Assignment *assignment,
                          Hydra__Node__Order order, hydra_status *status) {
    Hydra__Node__GuestOrder guest;
    if (attempt->guest) {
        guest = guest_control_order(attempt->guest, assignment);
        order.guest = &guest;
    }
    attempt_describe(attempt, assignment, assignment->memory_bytes, &order);
    attempt_process made;
    attempt_process_make(&made, attempt, assignment, &order);
    order.process = &made.process;
    bool ok = order_slot(attempt, &order, status);
    attempt_process_free(&made);
    return ok;
}

static bool start_in_sandbox(attempt *attempt, const Hydra__V1__Assignment *assignment,
                             hydra_status *status) {
    Hydra__Node__Confinement confinement =
        sandbox_host_confine(attempt->node->sandbox_host, assignment->sandbox);
    if (assignment->is_worker) {
        attempt->worker_socket = workers_listen_to_one(attempt->node, attempt->key->id, status);
        if (!attempt->worker_socket) {
            return false;
        }
        confinement.worker_socket = text_as_bytes(workers_file(attempt->worker_socket));
    }
    file_names device_files = {0};
    claim_add_files(attempt->claim, &device_files);
    confinement.device_files = device_files.names;
    confinement.n_device_files = device_files.count;
    Hydra__Node__Order order = HYDRA__NODE__ORDER__INIT;
    order.confinement = &confinement;
    bool ok = start_process(attempt, assignment, order, status);
    hy_names_free(&device_files);
    return ok;
}

static void run(attempt *attempt, const Hydra__V1__Assignment *assignment) {
    static const Hydra__Node__Order plain = HYDRA__NODE__ORDER__INIT;
    hydra_status status;
    if (attempt->crew) {
        crew_note_ready(attempt);
    } else if (assignment->sandbox ? start_in_sandbox(attempt, assignment, &status)
                                   : start_process(attempt, assignment, plain, &status)) {
        capture_regulate(attempt);
    } else {
        fail(attempt, HYDRA__V1__OUTCOME__KIND__NODE_FAULT, &status);
    }
}

static void on_claimed(const hydra_status *refusal, void *context) {
    attempt *attempt = context;
    if (refusal) {
        fail(attempt, HYDRA__V1__OUTCOME__KIND__NODE_FAULT, refusal);
    } else {
        run(attempt, attempt->assignment);
    }
}

static void claim_and_run(attempt *attempt) {
    if (attempt->key->n_devices > 0) {
        attempt->claim = claim_create(attempt->node->devices, attempt->key, on_claimed, attempt);
        claims_settle(attempt->node->devices);
    } else {
        run(attempt, attempt->assignment);
    }
}

static void on_provided(const Hydra__V1__Outcome *failure, ProtobufCBinaryData log, void *context) {
    attempt *attempt = context;
    if (failure) {
        capture_add(attempt, SLOT_ERROR_OUTPUT, log);
        attempt_conclude(attempt, failure);
    } else {
        claim_and_run(attempt);
    }
}

static void prepare(attempt *attempt, const Hydra__V1__Assignment *assignment) {
    hydra_status status;
    if (!process_check(assignment->process, &status)) {
        fail(attempt, HYDRA__V1__OUTCOME__KIND__NOT_STARTED, &status);
    } else if (assignment->sandbox && attempt->node->sandbox_host->problem.code != HYDRA_OK) {
        fail(attempt, HYDRA__V1__OUTCOME__KIND__NODE_FAULT, &attempt->node->sandbox_host->problem);
    } else if (assignment->guest &&
               !(attempt->guest = guest_control_create(attempt->node, assignment, &status))) {
        fail(attempt,
             status.code == HYDRA_UNAVAILABLE ? HYDRA__V1__OUTCOME__KIND__NODE_FAULT
                                              : HYDRA__V1__OUTCOME__KIND__NOT_STARTED,
             &status);
    } else if (assignment->supplies || assignment->guest) {
        attempt->assignment = copy_message(&assignment->base);
        attempt->provision = cache_provide(attempt->node, assignment, attempt->key->job,
                                           attempt->key->generation, on_provided, attempt);
    } else if (attempt->key->n_devices > 0 || attempt->crew) {
        attempt->assignment = copy_message(&assignment->base);
        claim_and_run(attempt);
    } else {
        run(attempt, assignment);
    }
}

static bool join_crew(attempt *attempt, const Hydra__V1__Assignment *assignment,
                      hydra_status *status) {
    if (assignment->guest || assignment->is_worker) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a rank cannot run in a guest, or be a skeleton's worker");
    }
    return crew_join(attempt, assignment->gang, status);
}

void attempt_start(attempt *attempt, const Hydra__V1__Assignment *assignment) {
    hydra_status status;
    if (assignment->gang && !join_crew(attempt, assignment, &status)) {
        fail(attempt, HYDRA__V1__OUTCOME__KIND__NOT_STARTED, &status);
    } else if (!attempt->outcome) {
        prepare(attempt, assignment);
    }
}

/* ---- Finding attempts ---- */

attempt *attempts_find(const node *node, uint64_t id) {
    attempt *each = TAILQ_FIRST(&node->attempts);
    while (each && each->key->id != id) {
        each = TAILQ_NEXT(each, link);
    }
    return each;
}

/* 0 if the process is gone. */
static pid_t parent_of(pid_t process) {
    char *directory = format_text("/proc/%d", (int)process);
    char *facts = kernel_file_read(directory, "/status");
    pid_t parent = (pid_t)kernel_field(facts, "PPid");
    free(facts);
    free(directory);
    return parent;
}

const Hydra__V1__AttemptKey *attempts_find_by_process(node *node, pid_t process) {
    for (int depth = 0; depth < DEEPEST_PROCESS_TREE && (process = parent_of(process)) > 1;
         depth++) {
        for (const attempt *each = TAILQ_FIRST(&node->attempts); each;
             each = TAILQ_NEXT(each, link)) {
            if (each->slot && slot_supervisor(each->slot) == process) {
                return each->key;
            }
        }
    }
    return NULL;
}

Hydra__V1__AttemptKey **attempts_list(const node *node, size_t *count) {
    Hydra__V1__AttemptKey **keys = NULL;
    *count = 0;
    for (const attempt *each = TAILQ_FIRST(&node->attempts); each; each = TAILQ_NEXT(each, link)) {
        keys = grow(keys, *count, sizeof each->key);
        keys[(*count)++] = each->key;
    }
    return keys;
}
