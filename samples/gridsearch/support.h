/* Memory and files, for a program that simply exits when it cannot have them. */
#ifndef SAMPLES_GRIDSEARCH_SUPPORT_H
#define SAMPLES_GRIDSEARCH_SUPPORT_H

#include <hydra/status.h>
#include <stdio.h>
#include <stdlib.h>

#define EXIT_WRONG_USAGE 2

/* Prints the message, with its control characters made harmless, and exits. */
_Noreturn void quit(int exit_status, const char *format, ...) HYDRA_PRINTF(2, 3);

/* Resizes an array, which may be NULL. */
void *resize(void *array, size_t count, size_t item_bytes);

typedef struct output_file {
    FILE *stream;
    char *name;
} output_file;

/* Makes the directory too, if need be. */
output_file output_open(const char *directory, const char *name);
void output_close(output_file *file);

#endif
