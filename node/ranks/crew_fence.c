/* Carrying a launcher's fences to the manager, and again to one that has restarted. */
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "hydra/v1/gangs.hydra.h"
#include "node/ranks/crew_private.h"

/* It outlives a fence that gives it up. */
typedef struct fence_call {
    struct crew_fence *fence; /* NULL once it is given up */
    hydra_canceller *canceller;
} fence_call;

typedef struct crew_fence {
    crew *crew;
    Hydra__V1__FenceRequest *request;
    bool is_passed;
    fence_call *call; /* or NULL */
    struct event *timer;
    int failures;
} crew_fence;

static void give_up_call(crew_fence *fence) {
    fence_call *call = fence->call;
    fence->call = NULL;
    if (call) {
        call->fence = NULL;
        hydra_canceller_cancel(call->canceller);
    }
}

/* After any other failure the manager comes back, or ends the gang itself. */
static bool is_refusal(hydra_code code) {
    return code == HYDRA_RESOURCE_EXHAUSTED || code == HYDRA_INVALID_ARGUMENT ||
           code == HYDRA_FAILED_PRECONDITION;
}

static void hear_result(crew_fence *fence, const Hydra__V1__FenceResponse *reply,
                        const hydra_status *status) {
    crew *crew = fence->crew;
    if (fence->is_passed || !crew->slot) {
        return;
    }
    if (reply) {
        fence->is_passed = true;
        Hydra__Node__ToLauncher message = HYDRA__NODE__TO_LAUNCHER__INIT;
        message.fence = (Hydra__V1__FenceResponse *)reply;
        line_send(crew->line, &message.base);
    } else if (is_refusal(status->code)) {
        char *reason = format_text("cannot meet the ranks on other nodes: %s", status->message);
        crew_abort(crew, reason);
        free(reason);
    } else {
        timer_start(fence->timer, backoff_ms(&fence->failures));
    }
}

static void on_answered(const Hydra__V1__FenceResponse *reply, const hydra_status *status,
                        void *context) {
    fence_call *call = context;
    crew_fence *fence = call->fence;
    hydra_canceller_destroy(call->canceller);
    free(call);
    if (fence) {
        fence->call = NULL;
        hear_result(fence, reply, status);
    }
}

static void ask(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    crew_fence *fence = context;
    give_up_call(fence);
    fence_call *call = allocate(1, sizeof *call);
    *call = (fence_call){fence, must(hydra_canceller_create())};
    fence->call = call;
    hydra_call_options options = {.canceller = call->canceller};
    hydra_status status;
    if (!hydra_v1_gangs_fence_async(fence->crew->node->channel, fence->request, &options,
                                    on_answered, call, &status)) {
        on_answered(NULL, &status, call);
    }
}

void fence_begin(crew *crew, const Hydra__V1__FenceRequest *request) {
    const crew_fence *last = crew->fence;
    if ((last && !last->is_passed) || request->number != (last ? last->request->number : 0) + 1 ||
        line_unsent_bytes(crew->line) > LINE_MAX_MESSAGE_BYTES) {
        crew_on_closed(true, crew);
        return;
    }
    fence_drop(crew);
    crew_fence *fence = allocate(1, sizeof *fence);
    *fence = (crew_fence){.crew = crew,
                          .request = copy_message(&request->base),
                          .timer = must(evtimer_new(crew->node->loop.base, ask, fence))};
    fence->request->job = crew->job;
    fence->request->gang_id = crew->gang_id;
    crew->fence = fence;
    timer_start(fence->timer, 0);
}

/* Even one that this node has passed, since another may not have heard the answer. */
void fence_repeat(crew *crew) {
    if (crew->fence) {
        crew->fence->failures = 0;
        timer_start(crew->fence->timer, 0);
    }
}

void fence_drop(crew *crew) {
    crew_fence *fence = crew->fence;
    crew->fence = NULL;
    if (fence) {
        give_up_call(fence);
        event_free(fence->timer);
        hydra_message_free(fence->request);
        free(fence);
    }
}
