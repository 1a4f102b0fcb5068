/* The calls that a handler makes on behalf of its own, which end when that one is cancelled. */
#include "rpc/core/call.h"

void hy_offspring_add(hydra_call *parent, hydra_call *child) {
    hy_call_retain(parent);
    child->parent = parent;
    pthread_mutex_lock(&parent->lock);
    if (!hy_call_has(parent, CALL_HAS_CHILDREN)) {
        hy_list_init(&parent->children);
    }
    hy_list_append(&parent->children, &child->sibling_link);
    unsigned before = atomic_fetch_or(&parent->flags, CALL_HAS_CHILDREN);
    pthread_mutex_unlock(&parent->lock);
    if (before & CALL_ENDED) {
        hy_offspring_end(parent);
    }
}

void hy_offspring_remove(hydra_call *child) {
    pthread_mutex_lock(&child->parent->lock);
    hy_list_remove(&child->sibling_link);
    pthread_mutex_unlock(&child->parent->lock);
    hy_call_release(child->parent);
}

/* Returns a reference, since ending a call must happen outside the lock. */
static hydra_call *take_child(hydra_call *parent) {
    pthread_mutex_lock(&parent->lock);
    list *link = hy_list_pop(&parent->children);
    hydra_call *child = link ? CONTAINER_OF(link, hydra_call, sibling_link) : NULL;
    if (child) {
        hy_call_retain(child);
    }
    pthread_mutex_unlock(&parent->lock);
    return child;
}

void hy_offspring_end(hydra_call *parent) {
    const hydra_status *cause = &parent->outcome;
    hydra_code code = cause->code == HYDRA_DEADLINE_EXCEEDED ? cause->code : HYDRA_CANCELLED;
    for (hydra_call *child; (child = take_child(parent));) {
        hy_call_abort(child, code, "%s ended with the call that it was made for: %s",
                      child->method_name, cause->message);
        hy_call_release(child);
    }
}
