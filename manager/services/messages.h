/* The part of the Debugging service that shows messages. */
#ifndef HYDRA_MANAGER_SERVICES_MESSAGES_H
#define HYDRA_MANAGER_SERVICES_MESSAGES_H

#include "hydra/v1/debugging.hydra.h"

void handle_get_messages(hydra_v1_debugging_get_messages_call *call,
                         const Hydra__V1__GetMessagesRequest *request, void *state);

#endif
