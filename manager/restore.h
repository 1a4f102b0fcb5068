/* Making the manager's state directory from a backup. */
#ifndef HYDRA_MANAGER_RESTORE_H
#define HYDRA_MANAGER_RESTORE_H

#include <stdbool.h>

/* `file` is "-" for standard input. It replaces nothing, and logs what came of it. */
bool restore_run(const char *file);

#endif
