/* Messages that are gathered for a reply's repeated field. */
#ifndef HYDRA_MANAGER_STORE_MESSAGE_LIST_H
#define HYDRA_MANAGER_STORE_MESSAGE_LIST_H

#include <hydra/message.h>

/* Start with all zeros, and free it even if filling it fails. */
typedef struct message_list {
    void **items;
    size_t count;
} message_list;

/* Takes a message that is for hydra_message_free(). Returns false for NULL. */
bool message_list_take(message_list *list, void *message);
void message_list_add_copy(message_list *list, const ProtobufCMessage *message);
void message_list_free(message_list *list);

#endif
