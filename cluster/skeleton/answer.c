/* Running a stage's handler over a batch. */
#include "cluster/skeleton/answer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* After this long the rest of a batch is given back, so slow items never queue behind each other.
 */
#define TIME_SLICE_US (100 * US_PER_MS)

struct hydra_item {
    answer *answer;
    const Hydra__V1__Batch *batch;
    const hydra_stage *stage;
    void *context;
    const char *expected_type; /* of its result */
    int64_t index;
    bool wants_reply;
};

static bool has_failed(const answer *answer) {
    return answer->failure.code != HYDRA_OK;
}

/* Plain bytes stand for any type. */
static bool types_agree(const char *one, const char *other) {
    return !one[0] || !other[0] || !strcmp(one, other);
}

/* ---- For handlers ---- */

int64_t hydra_item_index(const hydra_item *item) {
    return item->index;
}

int64_t hydra_item_group_size(const hydra_item *item) {
    return item->batch->group_size;
}

int64_t hydra_item_rank(const hydra_item *item) {
    return item->batch->rank;
}

void hydra_item_fail(hydra_item *item, hydra_code code, const char *format, ...) {
    if (has_failed(item->answer)) {
        return;
    }
    char message[2 * HYDRA_STATUS_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    hydra_status_set(&item->answer->failure, code == HYDRA_OK ? HYDRA_UNKNOWN : code, "%s",
                     message);
}

static bool check_reply(hydra_item *item, const ProtobufCMessage *result) {
    if (!item->wants_reply) {
        hydra_item_fail(item, HYDRA_INTERNAL,
                        "its handler replied twice, or in a stage whose `subtotal` is to reply");
    } else if (!result) {
        hydra_item_fail(item, HYDRA_INTERNAL, "its handler replied with NULL");
    } else if (!types_agree(hy_type_name(result->descriptor), item->expected_type)) {
        hydra_item_fail(item, HYDRA_INVALID_ARGUMENT, "its result is a %s, where a %s is expected",
                        result->descriptor->name, item->expected_type);
    }
    return !has_failed(item->answer);
}

void hydra_item_reply(hydra_item *item, const ProtobufCMessage *result) {
    answer *answer = item->answer;
    if (!check_reply(item, result)) {
        return;
    }
    item->wants_reply = false;
    ProtobufCBinaryData encoded;
    encoded.data = hydra_message_encode(result, &encoded.len, &answer->failure);
    if (!encoded.data) {
        return;
    }
    answer->results[answer->message.n_results++] = encoded;
    answer->results_bytes += encoded.len;
    if (encoded.len > ITEM_MAX_BYTES) {
        hydra_item_fail(item, HYDRA_RESOURCE_EXHAUSTED,
                        "its result has %zu bytes, and the limit is %d: make the items smaller",
                        encoded.len, ITEM_MAX_BYTES);
    }
}

void hydra_item_reply_bytes(hydra_item *item, const void *data, size_t size_bytes) {
    hydra_raw_message result = HYDRA_RAW_MESSAGE_INIT;
    result.data = data;
    result.size_bytes = size_bytes;
    hydra_item_reply(item, &result.base);
}

/* ---- Batches ---- */

static void keep_results(answer *answer, size_t count) {
    while (answer->message.n_results > count) {
        free(answer->results[--answer->message.n_results].data);
    }
}

static void call_handler(const void *input, void *context) {
    hydra_item *item = context;
    item->stage->handle(item, input, item->context);
}

static void handle_item(hydra_item *item, ProtobufCBinaryData input) {
    answer *answer = item->answer;
    size_t result_count = answer->message.n_results;
    hydra_status cause;
    item->wants_reply = !item->stage->subtotal;
    if (!hy_with_decoded(item->stage->input_type, input, call_handler, item, &cause)) {
        hydra_item_fail(item, cause.code, "the worker cannot decode it: %s", cause.message);
    } else if (item->wants_reply) {
        hydra_item_fail(item, HYDRA_INTERNAL, "its handler returned without a reply");
    }
    if (has_failed(answer)) {
        keep_results(answer, result_count);
    } else {
        answer->message.done_count++;
    }
}

/* If it fails, the first item takes the failure, and the others are handed out again. */
static void take_subtotal(hydra_item *item) {
    answer *answer = item->answer;
    hydra_status item_failure = answer->failure;
    answer->failure.code = HYDRA_OK;
    item->wants_reply = true;
    item->stage->subtotal(item, item->context);
    if (item->wants_reply) {
        hydra_item_fail(item, HYDRA_INTERNAL, "`subtotal` returned without a reply");
    }
    if (has_failed(answer)) {
        answer->message.done_count = 0;
        keep_results(answer, 0);
    } else {
        answer->failure = item_failure;
    }
}

static void handle_items(hydra_item *item) {
    const Hydra__V1__Batch *batch = item->batch;
    answer *answer = item->answer;
    int64_t started_us = hy_monotonic_us();
    for (size_t i = 0;
         i < batch->n_items && !has_failed(answer) && answer->results_bytes < BATCH_BYTES &&
         answer->message.busy_us < TIME_SLICE_US;
         i++) {
        item->index = batch->indexes[i];
        handle_item(item, batch->items[i]);
        answer->message.busy_us = hy_monotonic_us() - started_us;
    }
    if (item->stage->subtotal && answer->message.done_count > 0) {
        item->index = batch->indexes[0];
        take_subtotal(item);
    }
}

bool hy_answer_batch(answer *answer, const stage_list *list, const Hydra__V1__Batch *batch,
                     hydra_status *status) {
    hydra__v1__batch_answer__init(&answer->message);
    answer->message.results = answer->results;
    answer->results_bytes = 0;
    answer->failure.code = HYDRA_OK;
    size_t number = (size_t)batch->stage;
    if (number >= list->count || batch->n_items != batch->n_indexes ||
        batch->n_items > BATCH_MAX_ITEMS) {
        return hydra_status_set(status, HYDRA_INTERNAL, "the run's client sent a malformed batch");
    }
    const hydra_stage *stage = &list->stages[number];
    bool is_last = number + 1 == list->count;
    hydra_item item = {
        .answer = answer,
        .batch = batch,
        .stage = stage,
        .context = list->context,
        .expected_type = is_last ? batch->result_type : hy_type_name(stage[1].input_type),
    };
    if (number == 0 && !types_agree(batch->item_type, hy_type_name(stage->input_type))) {
        hydra_item_fail(&item, HYDRA_INVALID_ARGUMENT, "it is a %s, and the worker takes a %s",
                        batch->item_type, stage->input_type->name);
    }
    handle_items(&item);
    if (has_failed(answer)) {
        answer->message.failure_code = (int32_t)answer->failure.code;
        answer->message.failure_message.data = (uint8_t *)answer->failure.message;
        answer->message.failure_message.len = strlen(answer->failure.message);
    }
    return true;
}

void hy_answer_clear(answer *answer) {
    keep_results(answer, 0);
}
