/* The command line. */
#ifndef SAMPLES_GRIDSEARCH_OPTIONS_H
#define SAMPLES_GRIDSEARCH_OPTIONS_H

#include "samples/gridsearch/grid.h"

typedef struct options {
    const char *file; /* or NULL */
    int made_up_count;
    bool scales;
    grid grid; /* not yet prepared */
    const char *output;
    bool is_serial;
    int part; /* from 1 to `part_count`, which is 0 for the whole search */
    int part_count;
} options;

/* It exits for --help and for wrong usage. */
options options_parse(int argc, char **argv);

#endif
