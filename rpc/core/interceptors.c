/* Running a server's or channel's interceptors around a call. */
#include "rpc/core/interceptors.h"

#include "rpc/base/bytes.h"
#include "rpc/base/clock.h"
#include "rpc/base/status.h"
#include "rpc/core/call.h"

bool hy_interceptors_copy(interceptors *to, const hydra_interceptor *given, size_t count,
                          hydra_status *status) {
    if (count > HYDRA_MAX_INTERCEPTORS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "interceptor_count is %zu, but may be at most %d", count,
                                HYDRA_MAX_INTERCEPTORS);
    }
    if ((given != NULL) != (count > 0)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "give both `interceptors` and `interceptor_count`, or neither");
    }
    hy_put_bytes((uint8_t *)to->items, given, count * sizeof *given);
    to->count = count;
    return true;
}

bool hy_interceptors_start(const interceptors *all, hydra_call *call, hydra_status *refusal) {
    call->interceptors = all;
    for (size_t i = 0; i < all->count; i++) {
        const hydra_interceptor *each = &all->items[i];
        hydra_interception seen = {.call = call, .metadata = &call->metadata};
        hy_status_clear(refusal);
        if (each->start && !each->start(&seen, refusal, each->context)) {
            return refusal->code == HYDRA_OK &&
                   hydra_status_set(refusal, HYDRA_PERMISSION_DENIED, "an interceptor refuses %s",
                                    call->method_name);
        }
        call->interceptor_states[call->intercepted_count++] = seen.state;
    }
    return true;
}

bool hy_interceptors_start_client(const interceptors *all, hydra_call *call, hydra_status *status) {
    if (all->count == 0) {
        return true;
    }
    bool has_own_list = call->metadata.entries.size > 0;
    if (!has_own_list && !hy_metadata_extend(&call->metadata, call->stream.metadata)) {
        return hy_status_out_of_memory(status);
    }
    call->started_at_us = hy_now_us();
    hydra_status refusal;
    if (!hy_interceptors_start(all, call, &refusal)) {
        hy_call_report_end(call, &refusal);
        hy_status_copy(status, &refusal);
        return false;
    }
    call->stream.metadata = hy_metadata_bytes(&call->metadata);
    return true;
}

/* The calls that a connection answers in one turn share one reading of the clock. */
static int64_t end_time_us(const hydra_call *call) {
    connection *connection = call->connection;
    if (!connection || !call->is_detached || hy_call_has(call, CALL_ENDING)) {
        return hy_now_us();
    }
    if (connection->answered_at_us == 0) {
        connection->answered_at_us = hy_now_us();
    }
    return connection->answered_at_us;
}

void hy_call_report_end(hydra_call *call, const hydra_status *status) {
    if (!call->interceptors) {
        return;
    }
    int64_t elapsed_us = end_time_us(call) - call->started_at_us;
    if (!hy_call_is_client(call)) {
        tally *tallies =
            call->route ? call->route->tallies : call->endpoint->registry->unknown_tallies;
        hy_tally_add(tallies, call->connection->worker_number, status->code, elapsed_us);
    }
    while (call->intercepted_count > 0) {
        size_t i = --call->intercepted_count;
        const hydra_interceptor *each = &call->interceptors->items[i];
        hydra_interception seen = {
            .call = call, .elapsed_us = elapsed_us, .state = call->interceptor_states[i]};
        if (each->end) {
            each->end(&seen, status, each->context);
        }
    }
}
