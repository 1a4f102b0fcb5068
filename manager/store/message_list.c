/* Messages that are gathered for a reply's repeated field. */
#include "manager/store/message_list.h"

#include "cluster/program/memory.h"

bool message_list_take(message_list *list, void *message) {
    if (message) {
        list->items = grow(list->items, list->count, sizeof *list->items);
        list->items[list->count++] = message;
    }
    return message != NULL;
}

void message_list_add_copy(message_list *list, const ProtobufCMessage *message) {
    message_list_take(list, copy_message(message));
}

void message_list_free(message_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        hydra_message_free(list->items[i]);
    }
    free(list->items);
    *list = (message_list){0};
}
