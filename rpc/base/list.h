/* Intrusive, circular, doubly linked lists. A link that is in no list points to itself. */
#ifndef HYDRA_BASE_LIST_H
#define HYDRA_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Serves as a list's head, and as an item's link. */
typedef struct list {
    struct list *next;
    struct list *previous;
} list;

static inline void hy_list_init(list *head) {
    head->next = head;
    head->previous = head;
}

static inline bool hy_list_is_empty(const list *head) {
    return head->next == head;
}

static inline bool hy_list_is_linked(const list *link) {
    return link->next != link;
}

static inline void hy_list_insert_before(list *position, list *link) {
    link->next = position;
    link->previous = position->previous;
    position->previous->next = link;
    position->previous = link;
}

static inline void hy_list_append(list *head, list *link) {
    hy_list_insert_before(head, link);
}

/* Harmless for a link that is in no list. */
static inline void hy_list_remove(list *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
    hy_list_init(link);
}

/* Removes and returns the first link, or NULL. */
static inline list *hy_list_pop(list *head) {
    list *first = head->next;
    if (first == head) {
        return NULL;
    }
    head->next = first->next;
    first->next->previous = head;
    hy_list_init(first);
    return first;
}

/* Moves every item of `from` to the end of `to`. */
static inline void hy_list_move(list *to, list *from) {
    if (hy_list_is_empty(from)) {
        return;
    }
    from->next->previous = to->previous;
    from->previous->next = to;
    to->previous->next = from->next;
    to->previous = from->previous;
    hy_list_init(from);
}

#endif
