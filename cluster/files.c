/* $HYDRA_HOME, and the small private files in it. */
#include "cluster/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool hy_path_format(path *path, hydra_status *status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path->text, sizeof path->text, format, arguments);
    va_end(arguments);
    return (length >= 0 && (size_t)length < sizeof path->text) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the path %.100s... is too long",
                            path->text);
}

static bool find_home(path *home, hydra_status *status) {
    const char *chosen = getenv("HYDRA_HOME");
    const char *state = getenv("XDG_STATE_HOME");
    const char *user = getenv("HOME");
    if (chosen && chosen[0] == '/') {
        return hy_path_format(home, status, "%s", chosen);
    }
    if (chosen && chosen[0]) {
        path here;
        return getcwd(here.text, sizeof here.text)
                   ? hy_path_format(home, status, "%s/%s", here.text, chosen)
                   : hy_file_error(status, "find", "the current directory");
    }
    if (state && state[0] == '/') {
        return hy_path_format(home, status, "%s/hydra", state);
    }
    if (user && user[0] == '/') {
        return hy_path_format(home, status, "%s/.local/state/hydra", user);
    }
    return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                            "there is no place for Hydra's state: set HYDRA_HOME or HOME");
}

bool hy_home_path(path *path, const char *name, hydra_status *status) {
    struct path home;
    return find_home(&home, status) &&
           hy_path_format(path, status, "%s%s%s", home.text, name ? "/" : "", name ? name : "");
}

const char *hy_temporary_root(void) {
    const char *chosen = getenv("TMPDIR");
    return chosen && chosen[0] ? chosen : "/tmp";
}

bool hy_temporary_create(path *directory, const char *purpose, hydra_status *status) {
    path root;
    bool is_found = realpath(hy_temporary_root(), root.text) != NULL;
    if (is_found && !hy_path_format(directory, status, "%s/hydra-%s-XXXXXX", root.text, purpose)) {
        return false;
    }
    return (is_found && mkdtemp(directory->text)) ||
           hy_file_error(status, "create a directory in $TMPDIR,", hy_temporary_root());
}

bool hy_file_error(hydra_status *status, const char *verb, const char *name) {
    hydra_code code = HYDRA_FAILED_PRECONDITION;
    if (errno == ENOENT) {
        code = HYDRA_NOT_FOUND;
    } else if (errno == ENOSPC || errno == EDQUOT) {
        code = HYDRA_RESOURCE_EXHAUSTED;
    }
    char cause[HYDRA_STATUS_MESSAGE_SIZE];
    return hydra_status_set(status, code, "cannot %s %s: %s", verb, name,
                            strerror_r(errno, cause, sizeof cause));
}

bool hy_directory_create(const char *name, hydra_status *status) {
    if (mkdir(name, S_IRWXU) == 0 || errno == EEXIST) {
        return true;
    }
    if (errno == ENOENT && strchr(name, '/')) {
        path parent;
        if (!hy_path_format(&parent, status, "%s", name) ||
            !hy_directory_create(dirname(parent.text), status)) {
            return false;
        }
        if (mkdir(name, S_IRWXU) == 0 || errno == EEXIST) {
            return true;
        }
    }
    return hy_file_error(status, "create", name);
}

bool hy_file_sync(const char *name, hydra_status *status) {
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return hy_file_error(status, "open", name);
    }
    bool ok = fsync(fd) == 0 || hy_file_error(status, "write", name);
    close(fd);
    return ok;
}

static bool read_text(FILE *file, const char *name, char *text, hydra_status *status) {
    size_t size = fread(text, 1, SMALL_FILE_MAX_BYTES + 1, file);
    if (ferror(file)) {
        return hy_file_error(status, "read", name);
    }
    if (size > SMALL_FILE_MAX_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "cannot read %s: it is larger than %d bytes", name,
                                SMALL_FILE_MAX_BYTES);
    }
    text[size] = '\0';
    return true;
}

char *hy_file_read(const char *name, hydra_status *status) {
    FILE *file = fopen(name, "re");
    if (!file) {
        hy_file_error(status, "read", name);
        return NULL;
    }
    char *text = malloc(SMALL_FILE_MAX_BYTES + 1);
    if (!text) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
    } else if (!read_text(file, name, text, status)) {
        free(text);
        text = NULL;
    }
    fclose(file);
    return text;
}

bool hy_file_replace(const char *name, const char *text, hydra_status *status) {
    path draft;
    if (!hy_path_format(&draft, status, "%s.XXXXXX", name)) {
        return false;
    }
    int fd = mkostemp(draft.text, O_CLOEXEC);
    if (fd < 0) {
        return hy_file_error(status, "write", name);
    }
    bool ok =
        hy_write_all(fd, text, strlen(text)) && fsync(fd) == 0 && rename(draft.text, name) == 0;
    if (!ok) {
        hy_file_error(status, "write", name);
        unlink(draft.text);
    }
    close(fd);
    return ok && hy_file_sync(dirname(draft.text), status);
}

bool hy_write_all(int fd, const void *data, size_t size_bytes) {
    const char *next = data;
    while (size_bytes > 0) {
        ssize_t written = write(fd, next, size_bytes);
        if (written >= 0) {
            next += written;
            size_bytes -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

path hy_program_path(const char *name) {
    path self;
    path found;
    const char *directory = realpath("/proc/self/exe", self.text) ? dirname(self.text) : "";
    const char *package = name + strlen("hydra-");
    bool is_near =
        (hy_path_format(&found, NULL, "%s/%s", directory, name) && access(found.text, X_OK) == 0) ||
        (hy_path_format(&found, NULL, "%s/../%s/%s", directory, package, name) &&
         access(found.text, X_OK) == 0);
    if (!is_near) {
        hy_path_format(&found, NULL, "%s", name);
    }
    return found;
}
