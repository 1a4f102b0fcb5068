/* Making a place for a sample's results. */
#include "samples/skeletons/directories.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

bool make_directories(const char *name) {
    /* A parent that cannot be made shows in the last step. */
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
        char parent[PATH_MAX];
        if (snprintf(parent, sizeof parent, "%.*s", (int)(slash - name), name) < PATH_MAX) {
            mkdir(parent, ACCESSPERMS);
        }
    }
    return mkdir(name, ACCESSPERMS) == 0 || errno == EEXIST;
}
