/* What the skeleton samples share. */
#include "samples/skeletons/roles.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORKER_FLAG "--worker"

const char *const *worker_command(void) {
    static const char *command[] = {NULL, WORKER_FLAG, NULL};
    command[0] = realpath("/proc/self/exe", NULL);
    return command;
}

bool is_worker(int argc, char **argv) {
    return argc == 2 && !strcmp(argv[1], WORKER_FLAG);
}

void put_lines(hydra_run *run) {
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; run && (length = getline(&line, &capacity, stdin)) > 0;) {
        if (!hydra_run_put_bytes(run, line, (size_t)length - (line[length - 1] == '\n'))) {
            break;
        }
    }
    free(line);
}

int conclude(bool ok, const hydra_status *status) {
    if (!ok) {
        fprintf(stderr, "%s\n", status->message);
    }
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
