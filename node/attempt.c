/* An attempt's life on the node: getting its supplies and devices, and running it in a slot. */
#include "node/attempt.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "node/sandbox/host.h"
#include "node/sandbox/places.h"
#include "node/workers.h"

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
    free(attempt);
}

/* ---- Running ---- */

static void conclude(attempt *attempt, const Hydra__V1__Outcome *outcome) {
    attempt->outcome = copy_message(&outcome->base);
    let_go_of_supplies(attempt);
    let_go_of_devices(attempt);
    delivery_pump(attempt);
}

static void fail(attempt *attempt, Hydra__V1__Outcome__Kind kind, const hydra_status *status) {
    char reason[HYDRA_STATUS_MESSAGE_SIZE];
    Hydra__V1__Outcome outcome =
        outcome_with_reason(kind, escape_text(status->message, reason, sizeof reason));
    capture_close(attempt, false);
    conclude(attempt, &outcome);
}

static void on_ended(const slot_outcome *ended, void *context) {
    attempt *attempt = context;
    attempt->slot = NULL;
    attempt->has_had_sigterm = ended->has_had_sigterm;
    capture_close(attempt, true);
    cache_note_outcome(attempt->node->cache, ended);
    Hydra__V1__Outcome outcome = slot_outcome_message(ended);
    conclude(attempt, &outcome);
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

static void describe_limit(const memory_limits *limits, int64_t memory_bytes,
                           Hydra__Node__Order *order) {
    order->memory_bytes = memory_bytes;
    if (memory_bytes > 0 && limits->cgroup_prefix) {
        order->memory_limits = limits->method;
        order->cgroup_prefix = text_as_bytes(limits->cgroup_prefix);
    }
}

/* `order` may have a confinement, and has nothing else yet. */
static bool start_process(attempt *attempt, const Hydra__V1__Assignment *assignment,
                          Hydra__Node__Order order, hydra_status *status) {
    Hydra__V1__Process process = *assignment->process;
    order.process = &process;
    order.outputs = assignment->outputs;
    order.n_outputs = assignment->n_outputs;
    describe_limit(&attempt->node->memory_limits, assignment->memory_bytes, &order);
    Hydra__Node__GuestOrder guest;
    if (attempt->guest) {
        guest = guest_control_order(attempt->guest, assignment);
        order.guest = &guest;
    }
    if (attempt->provision) {
        provision_describe(attempt->provision, &order);
    }

    /* The node's own variables come last, so they overrule the job's. */
    char *own[DEVICE_VARIABLE_COUNT + 1];
    ProtobufCBinaryData unit = order.unit_directory;
    unit = order.confinement && unit.len ? text_as_bytes(INNER_UNIT) : unit;
    claim_variables(attempt->claim, order.confinement != NULL, own);
    own[DEVICE_VARIABLE_COUNT] =
        format_text("HYDRA_UNIT=%.*s", (int)unit.len, unit.len ? (char *)unit.data : "");
    process.environment =
        allocate(process.n_environment + COUNT_OF(own), sizeof *process.environment);
    for (size_t i = 0; i < process.n_environment; i++) {
        process.environment[i] = assignment->process->environment[i];
    }
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        process.environment[process.n_environment++] = text_as_bytes(own[i]);
    }

    bool ok = order_slot(attempt, &order, status);
    free(process.environment);
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        free(own[i]);
    }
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
    name_list device_files = claim_files(attempt->claim);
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
    if (assignment->sandbox ? start_in_sandbox(attempt, assignment, &status)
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
        conclude(attempt, failure);
    } else {
        claim_and_run(attempt);
    }
}

void attempt_start(attempt *attempt, const Hydra__V1__Assignment *assignment) {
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
    } else if (attempt->key->n_devices > 0) {
        attempt->assignment = copy_message(&assignment->base);
        claim_and_run(attempt);
    } else {
        run(attempt, assignment);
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

/* 0 if the process is gone. Its name may hold anything, so the last bracket is what counts. */
static pid_t parent_of(pid_t process) {
    char *name = format_text("/proc/%d/stat", (int)process);
    char *text = hy_file_read(name, NULL);
    const char *after_name = text ? strrchr(text, ')') : NULL;
    bool is_whole = after_name && strlen(after_name) > strlen(") S ");
    pid_t parent = is_whole ? (pid_t)strtol(after_name + strlen(") S "), NULL, 10) : 0;
    free(text);
    free(name);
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
