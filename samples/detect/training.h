/* Training the SVM, with LIBLINEAR, on generated scenes. */
#ifndef SAMPLES_DETECT_TRAINING_H
#define SAMPLES_DETECT_TRAINING_H

#include <stdbool.h>

#include "samples/detect/hog.h"

#define TRAINING_SCENES 48

/* The scenes' seeds count up from this, which is beyond any that a film can have. */
#define FIRST_TRAINING_SEED (1ULL << 32)

/* Returns false if memory runs out. */
bool train_model(float model[MODEL_SIZE]);

#endif
