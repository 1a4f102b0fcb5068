/* The directories in which temporary and borrowed nodes keep their state. */
#ifndef HYDRA_NODE_SCRATCH_H
#define HYDRA_NODE_SCRATCH_H

typedef struct scratch {
    char *directory; /* for free() */
    int lock;        /* or -1. The directory is in use while any process has this open */
} scratch;

/* Makes one in `parent`. On failure `directory` is NULL, and `errno` is set. */
scratch scratch_create(const char *parent);

/* Closes its lock, and removes it. */
void scratch_remove(scratch scratch);

/* Removes those that this account has made there since the machine booted, and no longer uses. */
void scratch_remove_abandoned(const char *parent);

#endif
