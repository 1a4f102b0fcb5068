/* A queue is a pairing heap. */
#include "cluster/skeleton/queue.h"

#include <stdlib.h>
#include <string.h>

static item *merge(item *one, item *other) {
    if (!one || !other) {
        return one ? one : other;
    }
    item *parent = one->index < other->index ? one : other;
    item *child = parent == one ? other : one;
    child->next = parent->children;
    parent->children = child;
    return parent;
}

static item *merge_siblings(item *siblings) {
    item *pairs = NULL;
    while (siblings) {
        item *second = siblings->next;
        item *rest = second ? second->next : NULL;
        item *pair = merge(siblings, second);
        pair->next = pairs;
        pairs = pair;
        siblings = rest;
    }
    item *root = NULL;
    while (pairs) {
        item *rest = pairs->next;
        root = merge(root, pairs);
        pairs = rest;
    }
    return root;
}

void hy_queue_add(item_queue *queue, item *item) {
    item->children = NULL;
    queue->oldest = merge(queue->oldest, item);
    queue->count++;
    queue->size_bytes += sizeof *item + item->bytes.len;
}

item *hy_queue_take(item_queue *queue) {
    item *taken = queue->oldest;
    if (taken) {
        queue->oldest = merge_siblings(taken->children);
        queue->count--;
        queue->size_bytes -= sizeof *taken + taken->bytes.len;
        taken->next = NULL;
    }
    return taken;
}

void hy_queue_free(item_queue *queue) {
    while (queue->oldest) {
        hy_item_free(hy_queue_take(queue));
    }
}

bool hy_item_set(item *item, item_content content, const void *data, size_t size_bytes) {
    uint8_t *copy = NULL;
    if (size_bytes > 0) {
        copy = malloc(size_bytes);
        if (!copy) {
            return false;
        }
        memcpy(copy, data, size_bytes);
    }
    free(item->bytes.data);
    item->bytes = (ProtobufCBinaryData){.data = copy, .len = size_bytes};
    item->content = content;
    return true;
}

void hy_item_free(item *item) {
    if (item) {
        free(item->bytes.data);
        free(item);
    }
}
