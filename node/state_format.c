/* The file "format" in a node's state directory holds one number. */
#include "node/state_format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/files.h"

/* Raise it, and convert older directories here, when an older node would misread the files. */
#define STATE_FORMAT 1

static bool mark(const char *file, hydra_status *status) {
    char text[sizeof "2147483647\n"];
    snprintf(text, sizeof text, "%d\n", STATE_FORMAT);
    return hy_file_replace(file, text, status);
}

bool state_format_check(const char *directory, hydra_status *status) {
    path file;
    if (!hy_path_format(&file, status, "%s/format", directory)) {
        return false;
    }
    char *text = hy_file_read(file.text, status);
    if (!text) {
        return status->code == HYDRA_NOT_FOUND && mark(file.text, status);
    }
    char *end;
    long format = strtol(text, &end, 10);
    bool is_number = format > 0 && !end[strspn(end, " \n")];
    free(text);
    if (!is_number) {
        return hydra_status_set(status, HYDRA_DATA_LOSS,
                                "%s does not hold a number: remove its directory, and join again",
                                file.text);
    }
    return format <= STATE_FORMAT ||
           hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                            "%s has format %ld, and this hydra-node knows up to %d: run the newer "
                            "Hydra that wrote it",
                            directory, format, STATE_FORMAT);
}
