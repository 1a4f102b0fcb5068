/* What goes into the archive of a unit, and into one of input files. */
#ifndef HYDRA_CLUSTER_ARCHIVE_CONTENTS_H
#define HYDRA_CLUSTER_ARCHIVE_CONTENTS_H

#include "cluster/archive/pack.h"

typedef struct unit_source {
    path directory;
    path scratch; /* holds the directory if the unit is an archive, and is otherwise empty */
    file_names ignored;
} unit_source;

/* Close it whatever the result. */
bool hy_unit_open(unit_source *unit, const char *location, hydra_status *status);
void hy_unit_close(unit_source *unit);

/* Unpacks a tar or zip file into the empty `scratch`, and gives the unit's directory in there. */
bool hy_unit_unpack(const char *file, const char *scratch, path *directory, hydra_status *status);

/* Its context is a unit_source. */
archive_filler hy_fill_with_unit;

typedef struct input_list {
    const hydra_input *inputs;
    size_t count;
} input_list;

/* Its context is an input_list. */
archive_filler hy_fill_with_inputs;

#endif
