/* The pipe's two stages: finding figures on the device, and drawing their boxes. */
#ifndef SAMPLES_DETECT_STAGES_H
#define SAMPLES_DETECT_STAGES_H

#include "samples/detect/boxes.h"
#include "samples/detect/frames.hydra.h"

/* Serves a run, until it needs this worker no more. */
bool run_worker(hydra_status *status);

/* Returns how many. */
size_t boxes_of(const Detect__Findings *findings, box boxes[MOST_BOXES]);

#endif
