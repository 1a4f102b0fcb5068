/* One program as both a run's client and its worker. */
#ifndef SAMPLES_SKELETONS_ROLES_H
#define SAMPLES_SKELETONS_ROLES_H

#include <hydra/run.h>
#include <hydra/worker.h>

/* The command that starts this program as a worker, and whether that is how it was started. */
const char *const *worker_command(void);
bool is_worker(int argc, char **argv);

/* Puts each line of standard input, without its newline. */
void put_lines(hydra_run *run);

/* Prints the status unless all went well, and returns the exit status that fits. */
int conclude(bool ok, const hydra_status *status);

#endif
