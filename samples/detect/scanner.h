/* Running hog.cl on the OpenCL device that the cluster gave to this worker. */
#ifndef SAMPLES_DETECT_SCANNER_H
#define SAMPLES_DETECT_SCANNER_H

#include <hydra/status.h>

#include "samples/detect/hog.h"

typedef struct scanner scanner;

/* Compiles the kernels, which can take seconds. */
scanner *scanner_create(hydra_status *status);

/* Accepts NULL. */
void scanner_destroy(scanner *scanner);

const char *scanner_device_name(const scanner *scanner);

/* What hog_scan() does. */
bool scanner_scan(scanner *scanner, const uint8_t *pixels, const float model[MODEL_SIZE],
                  scores *scores, hydra_status *status);

#endif
