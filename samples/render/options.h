/* render's command line. */
#ifndef SAMPLES_RENDER_OPTIONS_H
#define SAMPLES_RENDER_OPTIONS_H

#include <stdbool.h>

typedef struct options {
    const char *output;
    const char *volume;
    int frame_count;
    int size;
    int detail;
    int part; /* from 1 */
    int part_count;
    bool is_serial;
    bool is_worker;
} options;

/* It exits after --help, or after saying what is wrong. */
options options_read(int argc, char **argv);

#endif
