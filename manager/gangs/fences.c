/* The Gangs service. */
#include "manager/gangs/fences.h"

#include <inttypes.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydra/v1/gangs.hydra.h"
#include "manager/access.h"
#include "manager/gangs/gang.h"
#include "manager/jobs.h"
#include "manager/services/services.h"

#define KEY_MAX_BYTES 64
#define VALUE_MAX_BYTES 1024
#define PUBLISHED_MAX_BYTES (8 << 20)

/* A node that attaches again repeats its call, perhaps before the first is seen to be broken. */
#define MOST_CALLS_PER_NODE 4

typedef struct waiting_call {
    hydra_v1_gangs_fence_call *call; /* or NULL */
    int64_t number;
} waiting_call;

/* One node's part. */
typedef struct post {
    Hydra__V1__FenceRequest *latest; /* or NULL */
    size_t size_bytes;
    waiting_call calls[MOST_CALLS_PER_NODE];
    size_t call_count; /* of all that have come */
} post;

struct fences {
    const gang *gang;
    post *posts; /* each at its node's lowest rank */
    size_t size_bytes;
};

static void fail_waiting(waiting_call *waiting, const hydra_status *reason) {
    if (waiting->call) {
        fail_call(waiting->call->base, reason);
        waiting->call = NULL;
    }
}

static void fail_all_waiting(fences *fences, const hydra_status *reason) {
    for (int rank = 0; rank < fences->gang->rank_count; rank++) {
        for (size_t i = 0; i < MOST_CALLS_PER_NODE; i++) {
            fail_waiting(&fences->posts[rank].calls[i], reason);
        }
    }
}

void fences_destroy(fences *fences) {
    if (!fences) {
        return;
    }
    fail_all_waiting(fences, &(hydra_status){HYDRA_ABORTED, "the gang has ended"});
    for (int rank = 0; rank < fences->gang->rank_count; rank++) {
        hydra_message_free(fences->posts[rank].latest);
    }
    free(fences->posts);
    free(fences);
}

void fences_end_all(manager *manager, const hydra_status *reason) {
    for (size_t i = 0; i < manager->job_count; i++) {
        const gang *gang = manager->jobs[i]->gang;
        if (gang && gang->fences) {
            fail_all_waiting(gang->fences, reason);
        }
    }
}

/* ---- Answering ---- */

/*
 * The last fence that every rank has reached. One that has succeeded holds nobody up: it passed the
 * fence before the manager restarted, or it never will, and the others must find that out.
 */
static int64_t find_reached(const fences *fences) {
    int64_t reached = INT64_MAX;
    const node *node = NULL;
    int64_t by_node = 0;
    for (int rank = 0; rank < fences->gang->rank_count; rank++) {
        const attempt *attempt = gang_attempt(fences->gang, rank);
        if (!attempt) {
            return 0;
        }
        if (attempt->node != node) {
            node = attempt->node;
            by_node = fences->posts[rank].latest ? fences->posts[rank].latest->number : 0;
        }
        bool has_succeeded = attempt->outcome && outcome_succeeded(attempt->outcome);
        reached = !has_succeeded && by_node < reached ? by_node : reached;
    }
    return reached;
}

/* It borrows the pairs. Free its array. */
static void gather(const fences *fences, Hydra__V1__FenceResponse *reply) {
    for (int rank = 0; rank < fences->gang->rank_count; rank++) {
        const Hydra__V1__FenceRequest *latest = fences->posts[rank].latest;
        for (size_t i = 0; latest && i < latest->n_pairs; i++) {
            reply->pairs = grow(reply->pairs, reply->n_pairs, sizeof(Hydra__V1__Pair *));
            reply->pairs[reply->n_pairs++] = latest->pairs[i];
        }
    }
}

void fences_review(fences *fences) {
    int64_t reached = fences ? find_reached(fences) : 0;
    Hydra__V1__FenceResponse reply = HYDRA__V1__FENCE_RESPONSE__INIT;
    for (int rank = 0; reached > 0 && rank < fences->gang->rank_count; rank++) {
        for (size_t i = 0; i < MOST_CALLS_PER_NODE; i++) {
            waiting_call *waiting = &fences->posts[rank].calls[i];
            if (!waiting->call || waiting->number > reached) {
                continue;
            }
            if (!reply.pairs) {
                gather(fences, &reply);
            }
            hydra_v1_gangs_fence_reply(waiting->call, &reply);
            waiting->call = NULL;
        }
    }
    free(reply.pairs);
}

/* ---- The call ---- */

static bool measure(const Hydra__V1__FenceRequest *request, size_t *size_bytes,
                    hydra_status *status) {
    *size_bytes = 0;
    for (size_t i = 0; i < request->n_pairs; i++) {
        const Hydra__V1__Pair *pair = request->pairs[i];
        if (pair->key.len == 0 || pair->key.len > KEY_MAX_BYTES ||
            pair->value.len > VALUE_MAX_BYTES) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "a key has from 1 to %d bytes, and a value up to %d",
                                    KEY_MAX_BYTES, VALUE_MAX_BYTES);
        }
        *size_bytes += hydra__v1__pair__get_packed_size(pair);
    }
    return request->number >= 1 ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "fences are counted from 1");
}

/* The calling node's post, or NULL. */
static post *find_post(gang *gang, const hydra_call *call, uint64_t gang_id, hydra_status *status) {
    for (int rank = 0; gang && gang->id != 0 && gang->id == gang_id && rank < gang->rank_count;
         rank++) {
        const attempt *attempt = gang_attempt(gang, rank);
        if (!attempt || attempt->node->id != access_caller(call)) {
            continue;
        }
        if (!gang->fences) {
            gang->fences = allocate(1, sizeof(fences));
            *gang->fences = (fences){gang, allocate((size_t)gang->rank_count, sizeof(post)), 0};
        }
        return &gang->fences->posts[rank];
    }
    if (gang && gang_is_in_doubt(gang)) {
        hydra_status_set(status, HYDRA_UNAVAILABLE, "the manager has yet to hear of the gang");
    } else {
        hydra_status_set(status, HYDRA_NOT_FOUND, "this node has no rank of such a gang");
    }
    return NULL;
}

static bool publish(fences *fences, post *post, const Hydra__V1__FenceRequest *request,
                    hydra_status *status) {
    size_t size_bytes;
    if (!measure(request, &size_bytes, status)) {
        return false;
    }
    if (post->latest && post->latest->number > request->number) {
        return true;
    }
    size_t total_bytes = fences->size_bytes - post->size_bytes + size_bytes;
    if (total_bytes > PUBLISHED_MAX_BYTES) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                "the ranks have published more than the 8 MiB that a gang may");
    }
    hydra_message_free(post->latest);
    post->latest = copy_message(&request->base);
    post->size_bytes = size_bytes;
    fences->size_bytes = total_bytes;
    return true;
}

static void fence(hydra_v1_gangs_fence_call *call, const Hydra__V1__FenceRequest *request,
                  void *state) {
    const job *job = jobs_find(state, request->job);
    gang *gang = job ? job->gang : NULL;
    hydra_status status;
    post *post = find_post(gang, call->base, request->gang_id, &status);
    if (!post || !publish(gang->fences, post, request, &status)) {
        fail_call(call->base, &status);
        return;
    }
    waiting_call *waiting = &post->calls[post->call_count++ % MOST_CALLS_PER_NODE];
    fail_waiting(waiting, &(hydra_status){HYDRA_UNAVAILABLE, "later calls have taken its place"});
    *waiting = (waiting_call){call, request->number};
    fences_review(gang->fences);
}

void gangs_serve(manager *manager) {
    static const hydra_v1_gangs_handlers handlers = {.fence = fence};
    hydra_v1_gangs_serve(manager->server, &handlers, manager);
}
