/* Computation.ListResults and ReadResult. */
#include <inttypes.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "manager/array.h"
#include "manager/portal/expansion.h"
#include "manager/services/jobs.h"

#define LISTING_MAX_RESULTS 1000
#define LISTING_MAX_BYTES (1024 * 1024)
#define SHOWN_ERROR_BYTES 2048

Hydra__V1__Result describe_result(const task_result *result, const Hydra__V1__JobSpec *spec,
                                  const task_entry *entry) {
    Hydra__V1__Result shown = HYDRA__V1__RESULT__INIT;
    shown.task = result->output.task;
    shown.task_id = array_task_id(spec, shown.task);
    shown.entry = text_as_bytes(entry->text);
    shown.node = result->node;
    shown.attempt = result->attempt;
    shown.outcome = result->outcome;
    shown.sequence = result->sequence;
    shown.output_bytes = result->output.size_bytes[STANDARD_OUTPUT];
    shown.error_output_bytes = result->output.size_bytes[STANDARD_ERROR];
    shown.files_bytes = result->output.size_bytes[OUTPUT_FILES];
    return shown;
}

/* ---- A list ---- */

/* For hydra_message_free(). */
static Hydra__V1__Result *copy_result(store *store, const task_result *result,
                                      const Hydra__V1__JobSpec *spec, hydra_status *status) {
    task_entry entry;
    if (!find_entry(store, result->output.job, spec, result->output.task, &entry, status)) {
        return NULL;
    }
    Hydra__V1__Result shown = describe_result(result, spec, &entry);
    if (!outcome_succeeded(result->outcome)) {
        shown.last_error_output =
            store_read_last_output(store, &result->output, STANDARD_ERROR, SHOWN_ERROR_BYTES);
    }
    Hydra__V1__Result *copy = copy_message(&shown.base);
    free(shown.last_error_output.data);
    task_entry_free(&entry);
    return copy;
}

static bool list_results(store *store, const Hydra__V1__ListResultsRequest *request,
                         const Hydra__V1__JobSpec *spec, Hydra__V1__ListResultsResponse *reply,
                         hydra_status *status) {
    result_order order = request->only_failed ? FAILURES_BY_TASK : BY_TASK;
    int64_t after = request->after_task;
    size_t size_bytes = 0;
    for (task_result result;
         store_next_result(store, request->job_id, order, after, &result, status);) {
        reply->has_more =
            reply->n_results == LISTING_MAX_RESULTS || size_bytes >= LISTING_MAX_BYTES;
        Hydra__V1__Result *copy =
            reply->has_more ? NULL : copy_result(store, &result, spec, status);
        task_result_free(&result);
        if (!copy) {
            return reply->has_more;
        }
        reply->results[reply->n_results++] = copy;
        size_bytes += hydra__v1__result__get_packed_size(copy);
        after = copy->task;
    }
    return status->code == HYDRA_NOT_FOUND;
}

void handle_list_results(hydra_v1_computation_list_results_call *call,
                         const Hydra__V1__ListResultsRequest *request, void *state) {
    manager *manager = state;
    job_record job;
    if (!accept_visible_job(manager, call->base, request->job_id, &job)) {
        return;
    }
    Hydra__V1__Result *results[LISTING_MAX_RESULTS];
    Hydra__V1__ListResultsResponse reply = HYDRA__V1__LIST_RESULTS_RESPONSE__INIT;
    reply.results = results;
    hydra_status status;
    Hydra__V1__JobSpec *spec = store_get_job_spec(manager->store, job.id, &status);
    if (spec && list_results(manager->store, request, spec, &reply, &status)) {
        hydra_v1_computation_list_results_reply(call, &reply);
    } else {
        fail_call(call->base, &status);
    }
    for (size_t i = 0; i < reply.n_results; i++) {
        hydra_message_free(results[i]);
    }
    hydra_message_free(spec);
}

/* ---- One stream ---- */

typedef struct reading {
    store *store;
    task_result result;
    output_stream stream;
    int64_t offset_bytes;
    expansion *expansion; /* only for FILES_AS_TAR */
} reading;

static void send_expanded_pieces(hydra_v1_computation_read_result_call *call,
                                 expansion *expansion) {
    Hydra__V1__ResultPiece piece = HYDRA__V1__RESULT_PIECE__INIT;
    hydra_status status = {0};
    while (expansion_peek(expansion, &piece.data, &status) && piece.data.len > 0) {
        if (hydra_v1_computation_read_result_send(call, &piece) != HYDRA_SENT) {
            return;
        }
        expansion_advance(expansion);
    }
    finish_call(call->base, &status);
}

static void send_pieces(hydra_v1_computation_read_result_call *call, void *context) {
    reading *reading = context;
    if (reading->expansion) {
        send_expanded_pieces(call, reading->expansion);
        return;
    }
    uint8_t buffer[OUTPUT_CHUNK_BYTES];
    Hydra__V1__ResultPiece piece = HYDRA__V1__RESULT_PIECE__INIT;
    const task_output *output = &reading->result.output;
    for (int64_t left; (left = output->size_bytes[reading->stream] - reading->offset_bytes) > 0;) {
        piece.data =
            (ProtobufCBinaryData){left < OUTPUT_CHUNK_BYTES ? (size_t)left : sizeof buffer, buffer};
        hydra_status status;
        if (!store_read_output(reading->store, output, reading->stream, reading->offset_bytes,
                               piece.data, &status)) {
            fail_call(call->base, &status);
            return;
        }
        if (hydra_v1_computation_read_result_send(call, &piece) != HYDRA_SENT) {
            return;
        }
        reading->offset_bytes += (int64_t)piece.data.len;
    }
    hydra_call_finish(call->base);
}

static void on_cancelled(hydra_v1_computation_read_result_call *call, const hydra_status *reason,
                         void *context) {
    (void)context;
    fail_call(call->base, reason);
}

static void on_done(hydra_v1_computation_read_result_call *call, void *context) {
    (void)call;
    reading *reading = context;
    expansion_destroy(reading->expansion);
    task_result_free(&reading->result);
    free(reading);
}

static bool begin_reading(reading *reading, const Hydra__V1__ReadResultRequest *request,
                          hydra_status *status) {
    if (request->stream < HYDRA__V1__READ_RESULT_REQUEST__STREAM__OUTPUT ||
        request->stream > HYDRA__V1__READ_RESULT_REQUEST__STREAM__FILES_AS_TAR ||
        request->task < 1) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "name a stream, and a task from 1");
    }
    bool is_tar = request->stream == HYDRA__V1__READ_RESULT_REQUEST__STREAM__FILES_AS_TAR;
    reading->stream =
        is_tar
            ? OUTPUT_FILES
            : STANDARD_OUTPUT + (request->stream - HYDRA__V1__READ_RESULT_REQUEST__STREAM__OUTPUT);
    reading->offset_bytes = request->offset_bytes;
    const task_result *result = &reading->result;
    bool is_found = store_next_result(reading->store, request->job_id, BY_TASK, request->task - 1,
                                      &reading->result, status);
    if (!is_found && status->code != HYDRA_NOT_FOUND) {
        return false;
    }
    if (!is_found || result->output.task != request->task ||
        result->sequence != request->sequence) {
        return hydra_status_set(status, HYDRA_NOT_FOUND,
                                "task %" PRId64 " has no result with the sequence %" PRId64,
                                request->task, request->sequence);
    }
    reading->expansion = is_tar ? expansion_create(reading->store, &result->output) : NULL;
    int64_t size_bytes = is_tar ? 0 : result->output.size_bytes[reading->stream];
    return (request->offset_bytes >= 0 && request->offset_bytes <= size_bytes) ||
           hydra_status_set(status, HYDRA_OUT_OF_RANGE, "offset_bytes must be from 0 to %" PRId64,
                            size_bytes);
}

void handle_read_result(hydra_v1_computation_read_result_call *call,
                        const Hydra__V1__ReadResultRequest *request, void *state) {
    static const hydra_v1_computation_read_result_events events = {
        .writable = send_pieces, .cancelled = on_cancelled, .done = on_done};
    manager *manager = state;
    job_record job;
    if (!accept_visible_job(manager, call->base, request->job_id, &job)) {
        return;
    }
    reading *reading = allocate(1, sizeof *reading);
    reading->store = manager->store;
    hydra_v1_computation_read_result_listen(call, &events, reading);
    hydra_status status;
    if (begin_reading(reading, request, &status)) {
        send_pieces(call, reading);
    } else {
        fail_call(call->base, &status);
    }
}
