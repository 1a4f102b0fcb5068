/* The runner's side of the frames. Whatever comes from the guest may be meant to do harm. */
#ifndef HYDRA_NODE_GUEST_RUNNER_DIALOGUE_H
#define HYDRA_NODE_GUEST_RUNNER_DIALOGUE_H

#include "node/guest/wire/tunnels.h"
#include "node/slots/protocol.h"

typedef struct dialogue {
    const Hydra__Node__Order *order;
    int output;
    int error_output;
    int results; /* a directory */
    int parcel;  /* -1 once all of it is on its way */
    /* Returns a socket to the manager that does not block, or -1. */
    int (*dial)(void *context);
    void *context;

    byte_queue incoming;
    byte_queue outgoing;
    tunnels tunnels;
    Hydra__Node__GuestState state; /* but for its queues */
    slot_outcome verdict;          /* its kind is 0 until there is one */
} dialogue;

/* Acts on the frames that have come, until one has to wait or there is a verdict. */
void dialogue_hear(dialogue *dialogue);

/* Adds what fits of the parcel to the outgoing frames. */
void dialogue_speak(dialogue *dialogue);

/* Sets the guest's clock. */
void dialogue_sync(dialogue *dialogue);

/* The first verdict stands. */
void dialogue_conclude(dialogue *dialogue, Hydra__V1__Outcome__Kind kind, const char *format, ...)
    HYDRA_PRINTF(3, 4);

#endif
