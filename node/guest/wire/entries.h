/*
 * Files as frames. FRAME_ENTRY makes a file, a directory or a link, and FRAME_PIECE adds to a file.
 * The number is the mode, and the data is the name, a NUL, and the contents or the link's target.
 * Each frame stands alone, so a guest can move between any two.
 */
#ifndef HYDRA_NODE_GUEST_WIRE_ENTRIES_H
#define HYDRA_NODE_GUEST_WIRE_ENTRIES_H

#include <time.h>

#include "node/guest/wire/wire.h"

#define ENTRY_MAX_DEPTH 256

typedef enum entry_choice {
    ENTRY_UNWANTED,
    ENTRY_ON_THE_WAY, /* something within it may be wanted */
    ENTRY_WANTED
} entry_choice;

typedef struct entry_sender {
    bool (*send)(frame frame, void *context);
    entry_choice (*choose)(const char *name, void *context); /* NULL for all */
    void *context;
} entry_sender;

/* All of these set `errno` when they fail. */

/* Sends what is beneath `root`, but for devices, sockets and pipes. `prefix` starts each name. */
bool entries_send_tree(const entry_sender *sender, const char *root, const char *prefix);

/* Sends what is left to read of a descriptor. */
bool entries_send_file(const entry_sender *sender, int file, const char *name, mode_t mode);

/*
 * Acts on one frame, beneath `root` and through no link, whatever the frame holds. One that is
 * malformed is EINVAL. `time`, which may be NULL, is given to a file.
 */
bool entries_receive(int root, const frame *frame, const struct timespec *time);

/*
 * How a name stands to a clean output glob. It wants at least all that
 * node/slots/workspace_outputs.c will, which has the last word.
 */
entry_choice entries_match(const char *glob, const char *name);

#endif
