/* Cancellers: one handle that ends any number of calls. */
#include <stdlib.h>

#include "rpc/base/references.h"
#include "rpc/core/call.h"

struct hydra_canceller {
    atomic_int references;
    pthread_mutex_t lock;
    list calls;
    bool is_cancelled;
};

hydra_canceller *hydra_canceller_create(void) {
    hydra_canceller *canceller = calloc(1, sizeof *canceller);
    if (canceller) {
        canceller->references = 1;
        pthread_mutex_init(&canceller->lock, NULL);
        hy_list_init(&canceller->calls);
    }
    return canceller;
}

void hydra_canceller_destroy(hydra_canceller *canceller) {
    if (canceller && hy_reference_drop(&canceller->references)) {
        pthread_mutex_destroy(&canceller->lock);
        free(canceller);
    }
}

void hy_canceller_add(hydra_canceller *canceller, hydra_call *call) {
    hy_reference_add(&canceller->references);
    call->canceller = canceller;
    pthread_mutex_lock(&canceller->lock);
    hy_list_append(&canceller->calls, &call->canceller_link);
    bool is_cancelled = canceller->is_cancelled;
    pthread_mutex_unlock(&canceller->lock);
    if (is_cancelled) {
        hydra_call_cancel(call);
    }
}

void hy_canceller_remove(hydra_call *call) {
    pthread_mutex_lock(&call->canceller->lock);
    hy_list_remove(&call->canceller_link);
    pthread_mutex_unlock(&call->canceller->lock);
    hydra_canceller_destroy(call->canceller);
}

/* Returns a reference, since cancelling must happen outside the lock. */
static hydra_call *take_call(hydra_canceller *canceller) {
    pthread_mutex_lock(&canceller->lock);
    canceller->is_cancelled = true;
    list *link = hy_list_pop(&canceller->calls);
    hydra_call *call = link ? CONTAINER_OF(link, hydra_call, canceller_link) : NULL;
    if (call) {
        hy_call_retain(call);
    }
    pthread_mutex_unlock(&canceller->lock);
    return call;
}

void hydra_canceller_cancel(hydra_canceller *canceller) {
    hy_reference_add(&canceller->references); /* a cancelled call's thread may destroy it at once */
    for (hydra_call *call; (call = take_call(canceller));) {
        hydra_call_cancel(call);
        hy_call_release(call);
    }
    hydra_canceller_destroy(canceller);
}
