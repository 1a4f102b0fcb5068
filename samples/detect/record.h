/* Saving the results, and keeping count of how good they are. */
#ifndef SAMPLES_DETECT_RECORD_H
#define SAMPLES_DETECT_RECORD_H

#include <stdio.h>

#include "samples/detect/stages.h"

#define MOST_LISTED_DEVICES 64

/* How far a device's score may be from the reference's. Scores that matter are around 1. */
#define SCORE_TOLERANCE 1e-3F

typedef struct record {
    const char *directory;
    FILE *table;
    bool replaces_a_run;  /* the directory had a table already */
    hydra_status failure; /* the first */

    int frames;
    int figures_found;
    int false_alarms;
    int64_t checked_windows;
    float largest_difference;

    struct {
        char *name;
        int frames;
    } devices[MOST_LISTED_DEVICES];
    size_t device_count;
} record;

bool record_open(record *record, const char *directory, hydra_status *status);

/* Takes the frames in order. `figures` are where the scene really has them. */
bool record_frame(record *record, ProtobufCBinaryData png, const box *boxes, size_t count,
                  const box figures[SCENE_FIGURES]);

/* Notes which device did a frame, and how its check went. */
void record_findings(record *record, const Detect__Findings *findings);

/* Prints a summary if there is anything to sum up. Fails if a file or a check did. */
bool record_close(record *record, hydra_status *status);

#endif
