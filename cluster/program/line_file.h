/* Reading the text files that people write: host files, node lists and settings. */
#ifndef HYDRA_PROGRAM_LINE_FILE_H
#define HYDRA_PROGRAM_LINE_FILE_H

#include <hydra/status.h>
#include <stdio.h>

#define LINE_FILE_LINE_SIZE (64 * 1024)

typedef struct line_file {
    const char *name;
    FILE *stream;
    long number; /* of the last line read, from 1 */
    char text[LINE_FILE_LINE_SIZE];
} line_file;

/* It borrows the name. A missing file is HYDRA_NOT_FOUND. */
bool line_file_open(line_file *file, const char *name, hydra_status *status);
void line_file_close(line_file *file);

/*
 * The next line, less its ending, a byte-order mark and the white space around it. It lasts until
 * the next call. After the last one it returns NULL with HYDRA_OK.
 */
char *line_file_next(line_file *file, hydra_status *status);

/* Puts the file's name and the line's number before the status's message. Returns false. */
bool line_file_blame(const line_file *file, hydra_status *status);

/* Hands over each line up to its first '#', and stops at a failure. */
typedef bool line_reader(char *line, void *context, hydra_status *status);
bool line_file_read_all(const char *name, line_reader *read, void *context, hydra_status *status);

#endif
