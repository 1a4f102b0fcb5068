/* Reading the text files that people write. */
#include "cluster/program/line_file.h"

#include <ctype.h>
#include <string.h>

#include "cluster/files.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

bool line_file_open(line_file *file, const char *name, hydra_status *status) {
    file->name = name;
    file->number = 0;
    file->stream = fopen(name, "re");
    return file->stream || hy_file_error(status, "read", name);
}

void line_file_close(line_file *file) {
    fclose(file->stream);
}

bool line_file_blame(const line_file *file, hydra_status *status) {
    return hydra_status_set(status, status->code, "%s:%ld: %s", file->name, file->number,
                            status->message);
}

/* Ends a line at LF, CRLF or CR, so that a comment never hides the next line. */
static bool read_line(line_file *file, hydra_status *status) {
    size_t length = 0;
    int next;
    while ((next = getc(file->stream)) != EOF && next != '\n' && next != '\r') {
        if (next == '\0') {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "it holds a NUL: if the file is UTF-16, save it as UTF-8");
        }
        if (length == sizeof file->text - 1) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the line is over 64 KiB long");
        }
        file->text[length++] = (char)next;
    }
    while (length > 0 && isspace((unsigned char)file->text[length - 1])) {
        length--;
    }
    file->text[length] = '\0';
    if (next == '\r' && (next = getc(file->stream)) != '\n') {
        ungetc(next, file->stream);
    }
    return true;
}

char *line_file_next(line_file *file, hydra_status *status) {
    *status = (hydra_status){.code = HYDRA_OK};
    if (feof(file->stream)) {
        return NULL;
    }
    file->number++;
    if (!read_line(file, status)) {
        line_file_blame(file, status);
        return NULL;
    }
    if (ferror(file->stream)) {
        hy_file_error(status, "read", file->name);
        return NULL;
    }
    char *line = file->text;
    if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK))) {
        line += strlen(BYTE_ORDER_MARK);
    }
    return line + strspn(line, " \t");
}

bool line_file_read_all(const char *name, line_reader *read, void *context, hydra_status *status) {
    line_file file;
    if (!line_file_open(&file, name, status)) {
        return false;
    }
    bool ok = true;
    for (char *line; ok && (line = line_file_next(&file, status));) {
        line[strcspn(line, "#")] = '\0';
        ok = read(line, context, status) || line_file_blame(&file, status);
    }
    line_file_close(&file);
    return ok && status->code == HYDRA_OK;
}
