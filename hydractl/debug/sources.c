/* A unit made for the moment out of a few source files. */
#include "hydractl/debug/sources.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/archive/format.h"
#include "cluster/program/memory.h"
#include "hydractl/template_files.h"

#define TEMPLATE_GROUP "mpi"
#define MAX_TRANSFER_BYTES (1 << 30)

/* As for --input, a path beneath this directory is kept, and of any other only the last name. */
static bool place_copy(const char *name, const char *directory, path *copy, hydra_status *status) {
    path inner;
    bool is_beneath = hy_entry_name_clean(name, &inner, NULL);
    if (!hy_path_format(copy, status, "%s/%s", directory,
                        is_beneath ? inner.text : basename(name))) {
        return false;
    }
    path parent = *copy;
    *strrchr(parent.text, '/') = '\0';
    return hy_directory_create(parent.text, status);
}

static bool copy_contents(int from, const char *name, const char *directory, hydra_status *status) {
    path copy;
    if (!place_copy(name, directory, &copy, status)) {
        return false;
    }
    if (access(copy.text, F_OK) == 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "--source %s: another file has that name; for a "
                                "deploy.sh of your own, use --unit",
                                name);
    }
    int to = open(copy.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    ssize_t size = -1;
    while (to >= 0 && (size = sendfile(to, from, NULL, MAX_TRANSFER_BYTES)) > 0) {
    }
    return (to >= 0 && close(to) == 0 && size == 0) || hy_file_error(status, "copy", name);
}

static bool copy_source(const char *name, const char *directory, hydra_status *status) {
    int from = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (from < 0) {
        return hy_file_error(status, "read", name);
    }
    struct stat facts;
    bool ok =
        fstat(from, &facts) == 0 && S_ISREG(facts.st_mode)
            ? copy_contents(from, name, directory, status)
            : hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                               "--source %s is not a file; for a directory, use --unit", name);
    close(from);
    return ok;
}

bool sources_gather(const invocation *invocation, const char *directory, hydra_status *status) {
    bool ok = true;
    for (const template_file *file = template_files; ok && file->group; file++) {
        ok = strcmp(file->group, TEMPLATE_GROUP) != 0 ||
             template_file_write(file, directory, status);
    }
    int position = 0;
    for (const char *name; ok && (name = flag_next(invocation, "source", &position));) {
        ok = copy_source(name, directory, status);
    }
    return ok;
}
