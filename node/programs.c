/* Searching the PATH. */
#include "node/programs.h"

#include <string.h>
#include <unistd.h>

#include "cluster/program/memory.h"

char *program_on_path(const char *name) {
    const char *chosen = getenv("PATH");
    char *directories = copy_text(chosen ? chosen : "/usr/bin");
    char *found = NULL;
    for (char *rest = directories; rest && !found;) {
        const char *directory = strsep(&rest, ":");
        found = format_text("%s/%s", directory, name);
        if (directory[0] != '/' || access(found, X_OK) != 0) {
            free(found);
            found = NULL;
        }
    }
    free(directories);
    return found;
}
