/* Memory and files. */
#include "samples/gridsearch/support.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "samples/skeletons/directories.h"

void quit(int exit_status, const char *format, ...) {
    char message[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *next = message; *next; next++) {
        if (iscntrl((unsigned char)*next)) {
            *next = '?';
        }
    }
    fprintf(stderr, "gridsearch: %s\n", message);
    exit(exit_status);
}

void *resize(void *array, size_t count, size_t item_bytes) {
    void *resized = reallocarray(array, count > 0 ? count : 1, item_bytes);
    if (!resized) {
        quit(EXIT_FAILURE, "out of memory");
    }
    return resized;
}

output_file output_open(const char *directory, const char *name) {
    output_file file;
    if (asprintf(&file.name, "%s/%s", directory, name) < 0) {
        quit(EXIT_FAILURE, "out of memory");
    }
    file.stream = make_directories(directory) ? fopen(file.name, "we") : NULL;
    if (!file.stream) {
        quit(EXIT_FAILURE, "cannot write %s: %s; choose another --output", file.name,
             strerror(errno));
    }
    return file;
}

void output_close(output_file *file) {
    bool has_failed = ferror(file->stream);
    if (fclose(file->stream) != 0 || has_failed) {
        quit(EXIT_FAILURE, "cannot write %s: %s", file->name, strerror(errno));
    }
    free(file->name);
}
