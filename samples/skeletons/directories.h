/* Making a place for a sample's results. */
#ifndef SAMPLES_SKELETONS_DIRECTORIES_H
#define SAMPLES_SKELETONS_DIRECTORIES_H

#include <stdbool.h>

/* Makes any missing parents too. True if the name exists afterwards; otherwise see errno. */
bool make_directories(const char *name);

#endif
