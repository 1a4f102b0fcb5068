/* Starting an attempt on its node, and keeping what comes back. */
#include "manager/attempt.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "manager/batch/pools.h"
#include "manager/guests/guest.h"
#include "manager/images.h"
#include "manager/jobs.h"
#include "manager/placing/shares.h"
#include "manager/scheduler/requirements.h"
#include "manager/services/services.h"

#define OUTCOME_MAX_BYTES 4096
#define TRAFFIC_MAX_BYTES (2 * 1024 * 1024)

static digest prove(const Hydra__V1__AttemptKey *key, const node *node) {
    char text[10 * sizeof "-9223372036854775808"];
    int size = snprintf(text, sizeof text,
                        "%" PRId64 " %" PRIx64 " %" PRId64 " %" PRId64 " %d %d %" PRId64 " %" PRIx64
                        " %" PRIx64 " %" PRId64,
                        node->id, key->id, key->job, key->task, key->number, key->generation,
                        key->started_ms, key->saved_id, key->gang_id, node->manager->incarnation);
    return authority_vouch(&node->manager->authority, text, (size_t)size);
}

bool attempt_key_is_genuine(const Hydra__V1__AttemptKey *key, const node *node) {
    digest proof = prove(key, node);
    return key->proof.len == sizeof proof.bytes &&
           CRYPTO_memcmp(key->proof.data, proof.bytes, sizeof proof.bytes) == 0;
}

static void copy_devices(Hydra__V1__AttemptKey *key) {
    char *const *borrowed = key->devices;
    key->n_devices = key->n_devices < REPORT_MAX_DEVICES ? key->n_devices : REPORT_MAX_DEVICES;
    key->devices = key->n_devices > 0 ? allocate(key->n_devices, sizeof *key->devices) : NULL;
    for (size_t i = 0; i < key->n_devices; i++) {
        key->devices[i] = copy_text(borrowed[i]);
    }
}

static void free_devices(Hydra__V1__AttemptKey *key) {
    for (size_t i = 0; i < key->n_devices; i++) {
        free(key->devices[i]);
    }
    free(key->devices);
}

/* The oldest stays first, since that is the one whose output is shown live. */
static void add_to_task(attempt *added, task *task) {
    if (LIST_EMPTY(&task->attempts)) {
        LIST_INSERT_HEAD(&task->attempts, added, task_link);
    } else {
        LIST_INSERT_AFTER(LIST_FIRST(&task->attempts), added, task_link);
    }
}

/* `change` is 1 when the attempt takes its resources, and -1 when it gives them back. */
static void count_as_running(const attempt *attempt, int change) {
    job *job = attempt->task->job;
    if (attempt->node->allocation) {
        borrowed_count_use(attempt->node);
    }
    attempt->node->busy_cpus += change * (int)job->demand.cpus;
    job->running_count += change;
    share_count(job->share, change * job->demand.cpus);
    dispatch_note_node(attempt->node);
    dispatch_note_job(job);
}

attempt *attempt_create(task *task, node *node, const Hydra__V1__AttemptKey *key) {
    attempt *attempt = allocate(1, sizeof *attempt);
    attempt->task = task;
    attempt->node = node;
    attempt->proof = prove(key, node);
    attempt->key = *key;
    attempt->key.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(key->base.descriptor);
    attempt->key.proof = (ProtobufCBinaryData){sizeof attempt->proof.bytes, attempt->proof.bytes};
    copy_devices(&attempt->key);
    attempt->started_ms = key->started_ms;
    attempt->unseen_ms = wall_clock_ms() - key->started_ms;
    attempt->monotonic_start_ms = monotonic_ms();
    attempt->output = (task_output){.job = key->job, .task = key->task, .attempt_id = key->id};
    attempt->guest = task->job->spec->image ? guest_create(attempt) : NULL;
    add_to_task(attempt, task);
    LIST_INSERT_HEAD(&node->lease.attempts, attempt, node_link);
    node->lease.attempt_count++;
    count_as_running(attempt, 1);
    job_note_started(task->job, task);
    return attempt;
}

void attempt_conclude(attempt *attempt, const Hydra__V1__Outcome *outcome) {
    attempt->outcome = copy_message(&outcome->base);
    count_as_running(attempt, -1);
}

void attempt_drop(attempt *attempt) {
    node *node = attempt->node;
    manager *manager = node->manager;
    if (manager->stopping) {
        task_output_free(&attempt->output);
    } else {
        store_discard_output(manager->store, &attempt->output);
        lease_release_attempt(node, attempt->key.id, !attempt->outcome);
    }
    if (!attempt->outcome) {
        count_as_running(attempt, -1);
    }
    LIST_REMOVE(attempt, task_link);
    LIST_REMOVE(attempt, node_link);
    node->lease.attempt_count--;
    dispatch_note_node(node);
    free_devices(&attempt->key);
    guest_destroy(attempt->guest);
    hydra_message_free(attempt->outcome);
    hydra_message_free(attempt->traffic);
    attempt->task = NULL;
    if (attempt->stream) {
        hydra_call_cancel(attempt->stream->base);
    } else {
        free(attempt);
    }
}

/* ---- The call ---- */

/* The node keeps what cannot be kept here, so the call is simply broken off and resumed later. */
static bool keep_output(attempt *attempt, const Hydra__V1__AttemptProgress *progress) {
    manager *manager = attempt->node->manager;
    const ProtobufCBinaryData pieces[OUTPUT_STREAM_COUNT] = {
        progress->output, progress->error_output, progress->files};
    hydra_status status;
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        if (!store_append_output(manager->store, &attempt->output, stream, pieces[stream],
                                 &status)) {
            manager_note_problem(manager, status.message);
            return false;
        }
    }
    if (attempt->guest) {
        guest_hash_piece(attempt->guest, progress->files);
    }
    return true;
}

static void keep_traffic(attempt *attempt, const Hydra__V1__RankTraffic *traffic) {
    if (traffic && attempt->task->job->spec->gang &&
        hydra__v1__rank_traffic__get_packed_size(traffic) <= TRAFFIC_MAX_BYTES) {
        attempt->traffic = copy_message(&traffic->base);
    }
}

static void take_outcome(attempt *attempt, const Hydra__V1__Outcome *outcome) {
    Hydra__V1__Outcome stand_in = outcome_with_reason(HYDRA__V1__OUTCOME__KIND__UNKNOWN,
                                                      "the node's account of it is malformed");
    bool is_sound = hydra__v1__outcome__get_packed_size(outcome) <= OUTCOME_MAX_BYTES &&
                    outcome->wall_ms >= 0 && outcome->wall_ms <= PROCESS_MAX_TIMEOUT_MS &&
                    outcome->cpu_ms >= 0 && outcome->cpu_ms <= PROCESS_MAX_TIMEOUT_MS;
    if (attempt->node->allocation) {
        borrowed_on_outcome(attempt->node);
    }
    attempt_conclude(attempt, is_sound ? outcome : &stand_in);
    task_on_outcome(attempt);
}

static void on_progress(hydra_v1_node_tasks_run_attempt_stream *stream,
                        const Hydra__V1__AttemptProgress *progress, void *context) {
    attempt *attempt = context;
    if (!attempt->task || attempt->outcome) {
        return;
    }
    if (!keep_output(attempt, progress)) {
        hydra_call_cancel(stream->base);
    } else if (progress->outcome) {
        keep_traffic(attempt, progress->traffic);
        take_outcome(attempt, progress->outcome);
    } else {
        watchers_show_live_output(attempt->node->manager, attempt->key.job);
    }
}

static void on_broken(attempt *attempt, const hydra_status *status) {
    switch (status->code) {
    case HYDRA_CANCELLED:
    case HYDRA_UNAVAILABLE:
    case HYDRA_RESOURCE_EXHAUSTED:
        lease_resume_later(attempt->node);
        break;
    case HYDRA_NOT_FOUND:
        task_on_loss(attempt, NEVER_RAN);
        break;
    case HYDRA_OUT_OF_RANGE:
        task_on_loss(attempt, INTERRUPTED);
        break;
    case HYDRA_ABORTED:
        lease_pause(attempt->node, "");
        task_on_loss(attempt, INTERRUPTED);
        break;
    default:
        lease_pause(attempt->node,
                    status->code == HYDRA_OK ? "it sent no outcome" : status->message);
        task_on_loss(attempt, NEVER_RAN);
    }
}

static void on_done(hydra_v1_node_tasks_run_attempt_stream *stream, const hydra_status *status,
                    void *context) {
    attempt *attempt = context;
    attempt->stream = NULL;
    if (!attempt->task) {
        free(attempt);
    } else if (!attempt->outcome && !attempt->node->manager->stopping) {
        on_broken(attempt, status);
    }
    hydra_call_destroy(stream->base);
}

void attempt_start(attempt *attempt, const Hydra__V1__Assignment *assignment) {
    static const hydra_v1_node_tasks_run_attempt_callbacks callbacks = {.message = on_progress,
                                                                        .done = on_done};
    Hydra__V1__RunAttemptRequest request = HYDRA__V1__RUN_ATTEMPT_REQUEST__INIT;
    request.key = &attempt->key;
    request.assignment = (Hydra__V1__Assignment *)assignment;
    int64_t offsets_bytes[OUTPUT_STREAM_COUNT];
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        offsets_bytes[stream] = attempt->output.size_bytes[stream] -
                                (attempt->guest ? attempt->guest->earlier_bytes[stream] : 0);
    }
    request.offsets_bytes = offsets_bytes;
    request.n_offsets_bytes = OUTPUT_STREAM_COUNT;
    attempt->stream = hydra_v1_node_tasks_run_attempt_async(attempt->node->channel, &request, NULL,
                                                            &callbacks, attempt, NULL);
    if (!attempt->stream) {
        lease_resume_later(attempt->node);
    }
}

void attempt_resume(attempt *attempt) {
    if (!attempt->stream && !attempt->outcome && attempt->node->channel) {
        attempt_start(attempt, NULL);
    }
}

Hydra__V1__Acceleration attempt_acceleration(const attempt *attempt) {
    const Hydra__V1__Image *image = attempt->task->job->spec->image;
    const Hydra__V1__Report *report = attempt->node->report;
    const Hydra__V1__Emulator *emulator =
        image && report ? report_find_emulator(report, image->architecture) : NULL;
    if (!emulator) {
        return HYDRA__V1__ACCELERATION__ACCELERATION_UNSPECIFIED;
    }
    const saved_guest *save = attempt->task->save;
    bool uses_kvm = emulator->has_kvm && !(save && save->is_emulated);
    return uses_kvm ? HYDRA__V1__ACCELERATION__KVM : HYDRA__V1__ACCELERATION__EMULATION;
}

/* ---- A node's attempts ---- */

bool attempts_run_job(const node *node, int64_t job) {
    const attempt *each = LIST_FIRST(&node->lease.attempts);
    while (each && each->key.job != job) {
        each = LIST_NEXT(each, node_link);
    }
    return each != NULL;
}

bool attempts_may_read(const node *node, int64_t owner, const char *digest) {
    const attempt *each = LIST_FIRST(&node->lease.attempts);
    while (each && each->task->job->record.owner != owner &&
           !spec_has_image(each->task->job->spec, owner, digest)) {
        each = LIST_NEXT(each, node_link);
    }
    return each != NULL;
}

bool attempts_include_suspect(const node *node) {
    const attempt *each = LIST_FIRST(&node->lease.attempts);
    while (each && (each->outcome || !task_is_suspect(each->task))) {
        each = LIST_NEXT(each, node_link);
    }
    return each != NULL;
}
