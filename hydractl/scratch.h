/* Temporary directories that go even if the command's process or group gets SIGKILL. */
#ifndef HYDRACTL_SCRATCH_H
#define HYDRACTL_SCRATCH_H

#include <sys/types.h>

#include "cluster/files.h"

/* A zeroed one is no directory. */
typedef struct scratch {
    path directory;
    pid_t sweeper;
    int lifeline; /* the sweeper removes the directory when this closes */
} scratch;

/* Makes $TMPDIR/hydra-PURPOSE-XXXXXX, or leaves `scratch` zeroed. */
bool scratch_create(scratch *scratch, const char *purpose, hydra_status *status);

/* Leaves it zeroed, and is harmless if it is already. */
void scratch_remove(scratch *scratch);

#endif
