/* Expanding gzip and converting JSON: at once if that is quick, and otherwise on another thread. */
#include <stdlib.h>

#include "rpc/base/bytes.h"
#include "rpc/base/status.h"
#include "rpc/core/http/private.h"
#include "rpc/transport/gzip.h"

/* The most that the gateway's own thread converts to or from JSON. */
#define QUICK_BYTES ((size_t)16 * 1024)

static bool expand(conversion *conversion) {
    const gateway *gateway = conversion->gateway;
    budget *budget = &gateway->endpoint->budget;
    parcel *plain = hy_gzip_expand(budget, conversion->bytes,
                                   gateway->rules->settings.max_message_bytes, &conversion->fault);
    if (plain) {
        hy_parcel_destroy(budget, conversion->input);
        conversion->input = plain;
        conversion->bytes = hy_parcel_bytes(plain);
    }
    return plain != NULL;
}

static void read_json(conversion *conversion) {
    const gateway *gateway = conversion->gateway;
    slice *bytes = &conversion->bytes;
    hydra_status fault;
    bytes->data = conversion->output =
        hydra_json_to_bytes(gateway->schema, conversion->json_type, (const char *)bytes->data,
                            bytes->size, &bytes->size, &gateway->json, &fault);
    if (!conversion->output) {
        hydra_status_set(&fault, fault.code, "bad request: %s", fault.message);
        hy_status_set_untrusted(&conversion->fault, fault.code, hy_slice_of_text(fault.message));
    }
}

static void write_json(conversion *conversion) {
    const gateway *gateway = conversion->gateway;
    hydra_status fault;
    conversion->output =
        hydra_json_from_bytes(gateway->schema, conversion->json_type, conversion->bytes.data,
                              conversion->bytes.size, &gateway->json, &fault);
    if (conversion->output) {
        conversion->bytes = hy_slice_of_text(conversion->output);
    } else {
        hydra_status_set(&conversion->fault,
                         fault.code == HYDRA_RESOURCE_EXHAUSTED ? fault.code : HYDRA_INTERNAL,
                         "cannot write the reply as JSON: %s", fault.message);
    }
}

static void convert(conversion *conversion) {
    if ((conversion->is_packed && !expand(conversion)) || !conversion->json_type) {
        return;
    }
    if (conversion->is_reply) {
        write_json(conversion);
    } else if (conversion->bytes.size > 0) {
        read_json(conversion);
    }
}

static void on_return(task *returning) {
    conversion *conversion = CONTAINER_OF(returning, struct conversion, returning);
    conversion->is_away = false;
    conversion->finished(conversion);
}

static void convert_away(task *job) {
    conversion *conversion = CONTAINER_OF(job, struct conversion, job);
    convert(conversion);
    hy_loop_post(conversion->gateway->loop, &conversion->returning);
}

bool hy_conversion_keep(conversion *conversion, slice bytes, hydra_status *status) {
    conversion->input =
        hy_parcel_create(&conversion->gateway->endpoint->budget, bytes.size, status);
    if (conversion->input) {
        hy_put_bytes(conversion->input->data, bytes.data, bytes.size);
        conversion->bytes = hy_parcel_bytes(conversion->input);
    }
    return conversion->input != NULL;
}

static bool send_away(conversion *conversion) {
    hydra_status status;
    hy_task_init(&conversion->job, convert_away);
    hy_task_init(&conversion->returning, on_return);
    conversion->is_away =
        (conversion->input || hy_conversion_keep(conversion, conversion->bytes, &status)) &&
        hy_pool_submit(&conversion->gateway->converters, &conversion->job, &status);
    if (!conversion->is_away) {
        hy_status_copy(&conversion->fault, &status);
    }
    return conversion->is_away;
}

void hy_conversion_start(conversion *conversion, void (*finished)(struct conversion *)) {
    conversion->finished = finished;
    bool is_slow =
        conversion->is_packed || (conversion->json_type && conversion->bytes.size > QUICK_BYTES);
    if (!is_slow) {
        convert(conversion);
    } else if (send_away(conversion)) {
        return;
    }
    finished(conversion);
}

void hy_conversion_cancel(conversion *conversion) {
    if (conversion->is_away &&
        hy_pool_withdraw(&conversion->gateway->converters, &conversion->job)) {
        hydra_status_set(&conversion->fault, HYDRA_CANCELLED, "the HTTP request is over");
        on_return(&conversion->returning);
    }
}

void hy_conversion_clear(conversion *conversion) {
    hy_parcel_destroy(&conversion->gateway->endpoint->budget, conversion->input);
    free(conversion->output);
    *conversion = (struct conversion){.gateway = conversion->gateway};
}
