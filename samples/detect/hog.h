/*
 * Histograms of oriented gradients, after Dalal and Triggs. A window of fixed size slides over
 * each level of a pyramid of ever smaller images, and a linear SVM scores it at every cell.
 */
#ifndef SAMPLES_DETECT_HOG_H
#define SAMPLES_DETECT_HOG_H

#include <stddef.h>

#include "samples/detect/scene.h"

#define CELL 8 /* pixels along a side */
#define BINS 9
#define BLOCK_FEATURES (4 * BINS) /* a block is two cells by two, and blocks overlap */
#define WINDOW_COLUMNS 5          /* in blocks, so 48 pixels by 96 */
#define WINDOW_ROWS 11
#define FEATURES (WINDOW_COLUMNS * WINDOW_ROWS * BLOCK_FEATURES)
#define MODEL_SIZE (FEATURES + 1) /* the weights, and then the bias */

#define CLIP 0.2F            /* the most that one feature of a block may weigh */
#define NOISE_FLOOR 40000.0F /* added to a block's energy, so that flat ones stay near zero */

#define LEVELS 6
#define LEVEL_STEP 1.14F

/* A bound on the cells, blocks or windows of one level. */
#define MOST_CELLS (FRAME_PIXELS / (CELL * CELL))

typedef struct level {
    float scale; /* the frame's pixels to one of this level's */
    int columns; /* in cells */
    int rows;
    int window_columns;
    int window_rows;
} level;

level level_at(int index);

/* Each window's score, level by level and row by row. */
typedef struct scores {
    float of[LEVELS][MOST_CELLS];
} scores;

/* Where a window is in the frame. */
box window_box(const level *level, int window);

/* ---- The scalar reference, which also supplies the features for training ---- */

typedef struct blocks {
    float features[MOST_CELLS][BLOCK_FEATURES];
} blocks;

void hog_describe(const uint8_t *pixels, const level *level, blocks *blocks);
void hog_window(const blocks *blocks, const level *level, int window, float features[FEATURES]);
float hog_score(const float *features, const float model[MODEL_SIZE]);

/* All three, for a whole frame. Like hog_describe(), it is for one thread. */
void hog_scan(const uint8_t *pixels, const float model[MODEL_SIZE], scores *scores);

#endif
