/* What a node is told about a task. */
#include "manager/assignment.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "manager/array.h"
#include "manager/gangs/gang.h"
#include "manager/guests/clusters.h"
#include "manager/guests/guest.h"

/* Linux refuses to start a program that has a longer variable. */
#define LONGEST_ENTRY_VARIABLE_BYTES (128 * 1024 - sizeof "HYDRA_ENTRY=")

static void copy_words(word_list *list, const ProtobufCBinaryData *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        word_list_take(list, copy_bytes(words[i].data, words[i].len));
    }
}

/* Later pairs win, so the job's own can change the thread count but not the task's identity. */
static void make_environment(word_list *list, const job *job, const Hydra__V1__AttemptKey *key,
                             const char *entry) {
    const Hydra__V1__Process *given = job->spec->process;
    word_list_take(list, format_text("OMP_NUM_THREADS=%" PRId64, job->demand.cpus));
    copy_words(list, given->environment, given->n_environment);
    word_list_take(list, format_text("HYDRA_JOB_ID=%" PRId64, key->job));
    word_list_take(list,
                   format_text("HYDRA_TASK_ID=%" PRId64, array_task_id(job->spec, key->task)));
    word_list_take(list, format_text("HYDRA_ATTEMPT=%d", key->number));
    word_list_take(list, format_text("HYDRA_ENTRY=%s",
                                     strlen(entry) <= LONGEST_ENTRY_VARIABLE_BYTES ? entry : ""));
}

static void gather_supplies(assignment *made, job *job, const Hydra__V1__EntryDetails *details) {
    const Hydra__V1__JobSpec *spec = job->spec;
    Hydra__V1__Supplies *supplies = &made->supplies;
    supplies->owner = job->record.owner;
    supplies->unit = job->record.unit;
    supplies->n_inputs = spec->n_inputs + (details ? details->n_inputs : 0);
    supplies->inputs = allocate(supplies->n_inputs, sizeof *supplies->inputs);
    for (size_t i = 0; i < spec->n_inputs; i++) {
        supplies->inputs[i] = spec->inputs[i];
    }
    for (size_t i = 0; details && i < details->n_inputs; i++) {
        supplies->inputs[spec->n_inputs + i] = details->inputs[i];
    }
    made->message.supplies = supplies->unit[0] || supplies->n_inputs > 0 ? supplies : NULL;
}

static bool fill_in_placeholders(assignment *made, const Hydra__V1__JobSpec *spec, int64_t task,
                                 const task_entry *entry, hydra_status *status) {
    task_values values = {.entry = entry->text, .number = task};
    if (entry->details) {
        values.columns = entry->details->columns;
        values.column_count = entry->details->n_columns;
    }
    bool ok = placeholders_expand(spec, &values, &made->arguments, status);
    size_t globs_bytes = 0;
    for (size_t i = 0; ok && i < spec->n_outputs; i++) {
        ok = placeholders_expand_glob(spec, &values, spec->outputs[i], &made->outputs, status) &&
             ((globs_bytes += made->outputs.words[i].len) <= PROCESS_MAX_BYTES ||
              hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                               "with this entry, the --output globs are larger than 2 MiB"));
    }
    return ok;
}

static void describe_guest_node(assignment *made, const task *task) {
    virtual_cluster *cluster = task->job->virtual_cluster;
    hydra__v1__guest_node__init(&made->node);
    made->node.name = virtual_node_name(task->job->spec->virtual_cluster, task->number);
    made->node.token = cluster->token;
    made->node.labels = &cluster->label;
    made->node.n_labels = 1;
    made->guest.node = &made->node;
}

/* The guest's size is its limit, and the submitter's directory means nothing inside it. */
static void describe_guest(assignment *made, const task *task) {
    const job *job = task->job;
    const Hydra__V1__Image *image = job->spec->image;
    hydra__v1__archive_name__init(&made->image);
    made->image.owner = image->owner;
    made->image.digest = image->digest;
    hydra__v1__guest__init(&made->guest);
    made->guest.image = &made->image;
    made->guest.architecture = image->architecture;
    made->guest.cpus = (int32_t)job->demand.cpus;
    made->guest.memory_bytes = job->demand.memory_bytes;
    made->message.guest = &made->guest;
    made->message.memory_bytes = 0;
    made->process.directory = (ProtobufCBinaryData){0};
    made->process.timeout_ms = task_time_limit_ms(task);
    if (task->save) {
        hydra__v1__archive_name__init(&made->saved);
        made->saved.owner = job->record.owner;
        made->saved.digest = task->save->digest.text;
        made->guest.saved = &made->saved;
    }
    if (job->virtual_cluster) {
        describe_guest_node(made, task);
    }
}

static void describe_rank(assignment *made, const task *task) {
    const gang *gang = task->job->gang;
    const Hydra__V1__GangSpec *spec = task->job->spec->gang;
    hydra__v1__gang__init(&made->gang);
    made->gang.rank = (int32_t)task->number - 1;
    made->gang.node_of_rank = gang->node_of_rank;
    made->gang.n_node_of_rank = (size_t)gang->rank_count;
    made->gang.records_messages = spec->records_messages || spec->is_debugged;
    made->gang.is_debugged = spec->is_debugged;
    made->message.gang = &made->gang;
}

bool assignment_make(assignment *made, const task *task, const node *node,
                     const Hydra__V1__AttemptKey *key, const task_entry *entry,
                     hydra_status *status) {
    job *job = task->job;
    const Hydra__V1__JobSpec *spec = job->spec;
    *made = (assignment){.message = HYDRA__V1__ASSIGNMENT__INIT,
                         .process = *spec->process,
                         .supplies = HYDRA__V1__SUPPLIES__INIT};
    if (!fill_in_placeholders(made, spec, key->task, entry, status)) {
        return false;
    }
    make_environment(&made->environment, job, key, entry->text);
    gather_supplies(made, job, entry->details);
    made->process.arguments = made->arguments.words;
    made->process.n_arguments = made->arguments.count;
    made->process.environment = made->environment.words;
    made->process.n_environment = made->environment.count;
    made->message.process = &made->process;
    made->message.memory_bytes = job->demand.memory_bytes;
    /* A node that serves one job, or is a guest, is the job's owner's own machine. */
    bool is_trusted =
        job->record.is_by_administrator || node->only_job != 0 || node->guest.job != 0;
    made->message.sandbox = is_trusted ? NULL : job->manager->sandbox;
    made->message.is_worker = spec->client_timeout_ms != 0;
    made->message.outputs = made->outputs.words;
    made->message.n_outputs = made->outputs.count;
    if (spec->image) {
        describe_guest(made, task);
    }
    if (job->gang) {
        describe_rank(made, task);
    }
    return process_check(&made->process, status);
}

void assignment_free(assignment *made) {
    word_list_free(&made->arguments);
    word_list_free(&made->environment);
    word_list_free(&made->outputs);
    free(made->supplies.inputs);
    free(made->node.name);
}
