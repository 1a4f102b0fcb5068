/* The kernel's small files. */
#include "node/kernel_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"

char *kernel_file_read(const char *directory, const char *name) {
    path whole;
    FILE *file =
        hy_path_format(&whole, NULL, "%s/%s", directory, name) ? fopen(whole.text, "re") : NULL;
    if (!file) {
        return NULL;
    }
    char *text = NULL;
    size_t capacity = 0;
    if (getdelim(&text, &capacity, '\0', file) < 0) {
        free(text);
        text = ferror(file) ? NULL : copy_text("");
    }
    fclose(file);
    return text;
}

bool kernel_file_write(const char *directory, const char *name, const char *text) {
    path whole;
    int file = hy_path_format(&whole, NULL, "%s/%s", directory, name)
                   ? open(whole.text, O_WRONLY | O_CLOEXEC)
                   : -1;
    if (file < 0) {
        return false;
    }
    bool ok = hy_write_all(file, text, strlen(text));
    close(file);
    return ok;
}

uint64_t kernel_field(const char *text, const char *name) {
    size_t length = strlen(name);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!strncmp(line, name, length) && line[length] && strchr(": \t", line[length])) {
            return strtoull(line + length + 1, NULL, 10);
        }
    }
    return 0;
}
