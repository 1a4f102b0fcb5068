/* A run's items, and queues that give the oldest first. Adding to one allocates nothing. */
#ifndef HYDRA_CLUSTER_SKELETON_QUEUE_H
#define HYDRA_CLUSTER_SKELETON_QUEUE_H

#include <hydra/message.h>

typedef enum item_content {
    ITEM_DATA,     /* the input of its next stage, or after the last its result */
    ITEM_FAILURE,  /* a hydra_status */
    ITEM_ABSORBED, /* nothing: it counts in an earlier item's subtotal */
} item_content;

typedef struct item {
    struct item *next; /* in a list, or its sibling in a queue */
    struct item *children;
    int64_t index;
    ProtobufCBinaryData bytes;
    item_content content;

    /* A worker was lost while it held this item, perhaps among others. It now travels alone. */
    bool is_suspect;
    uint8_t deaths; /* of workers that held nothing else */
    uint8_t node_losses;
} item;

/* A zeroed one is empty. */
typedef struct item_queue {
    item *oldest;
    size_t count;
    size_t size_bytes; /* with each item's own struct */
} item_queue;

void hy_queue_add(item_queue *queue, item *item);

/* The item with the lowest index, or NULL. */
item *hy_queue_take(item_queue *queue);
void hy_queue_free(item_queue *queue);

/* Replaces the item's bytes with a copy of these. Returns false when out of memory. */
bool hy_item_set(item *item, item_content content, const void *data, size_t size_bytes);

/* Accepts NULL. */
void hy_item_free(item *item);

#endif
