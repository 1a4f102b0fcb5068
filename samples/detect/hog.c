/* The detector in plain C. hog.cl must give the same scores. */
#include "samples/detect/hog.h"

#include <math.h>
#include <string.h>

level level_at(int index) {
    level level = {.scale = powf(LEVEL_STEP, (float)index)};
    level.columns = (int)(FRAME_WIDTH / level.scale) / CELL;
    level.rows = (int)(FRAME_HEIGHT / level.scale) / CELL;
    level.window_columns = level.columns - WINDOW_COLUMNS;
    level.window_rows = level.rows - WINDOW_ROWS;
    return level;
}

box window_box(const level *level, int window) {
    float cell = CELL * level->scale;
    int column = window % level->window_columns;
    int row = window / level->window_columns;
    return (box){.left = (float)column * cell,
                 .top = (float)row * cell,
                 .width = (WINDOW_COLUMNS + 1) * cell,
                 .height = (WINDOW_ROWS + 1) * cell};
}

static int within(int value, int count) {
    return value < 0 ? 0 : value < count ? value : count - 1;
}

static float pixel_at(const uint8_t *pixels, int x, int y) {
    return pixels[within(y, FRAME_HEIGHT) * FRAME_WIDTH + within(x, FRAME_WIDTH)];
}

static float blend(float one, float other, float part) {
    return one + (other - one) * part;
}

static void shrink(const uint8_t *pixels, const level *level, float *image) {
    for (int y = 0; y < level->rows * CELL; y++) {
        for (int x = 0; x < level->columns * CELL; x++) {
            float source_x = ((float)x + 0.5F) * level->scale - 0.5F;
            float source_y = ((float)y + 0.5F) * level->scale - 0.5F;
            int left = (int)source_x;
            int top = (int)source_y;
            float across = source_x - (float)left;
            *image++ = blend(
                blend(pixel_at(pixels, left, top), pixel_at(pixels, left + 1, top), across),
                blend(pixel_at(pixels, left, top + 1), pixel_at(pixels, left + 1, top + 1), across),
                source_y - (float)top);
        }
    }
}

/* Each pixel's gradient votes for the two bins nearest its direction, whichever its sign. */
static void count_votes(const float *image, const level *level, float cells[][BINS]) {
    int width = level->columns * CELL;
    int height = level->rows * CELL;
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            float across =
                image[y * width + within(x + 1, width)] - image[y * width + within(x - 1, width)];
            float down =
                image[within(y + 1, height) * width + x] - image[within(y - 1, height) * width + x];
            float strength = sqrtf(across * across + down * down);
            float position = (atan2f(down, across) / (float)M_PI + 2) * BINS;
            int bin = (int)position;
            float *cell = cells[y / CELL * level->columns + x / CELL];
            cell[bin % BINS] += strength * ((float)bin + 1 - position);
            cell[(bin + 1) % BINS] += strength * (position - (float)bin);
        }
    }
}

static void normalise(float block[BLOCK_FEATURES]) {
    float energy = NOISE_FLOOR;
    for (int i = 0; i < BLOCK_FEATURES; i++) {
        energy += block[i] * block[i];
    }
    for (int i = 0; i < BLOCK_FEATURES; i++) {
        block[i] = fminf(block[i] / sqrtf(energy), CLIP);
    }
}

void hog_describe(const uint8_t *pixels, const level *level, blocks *blocks) {
    static float image[FRAME_PIXELS];
    static float cells[MOST_CELLS][BINS];
    memset(cells, 0, sizeof cells);
    shrink(pixels, level, image);
    count_votes(image, level, cells);
    for (int row = 0; row < level->rows - 1; row++) {
        for (int column = 0; column < level->columns - 1; column++) {
            int corner = row * level->columns + column;
            float *block = blocks->features[corner];
            memcpy(block, &cells[corner], 2 * sizeof *cells);
            memcpy(block + 2 * BINS, &cells[corner + level->columns], 2 * sizeof *cells);
            normalise(block);
        }
    }
}

void hog_window(const blocks *blocks, const level *level, int window, float features[FEATURES]) {
    int corner = window / level->window_columns * level->columns + window % level->window_columns;
    for (int row = 0; row < WINDOW_ROWS; row++) {
        memcpy(features + row * WINDOW_COLUMNS * BLOCK_FEATURES,
               &blocks->features[corner + row * level->columns],
               WINDOW_COLUMNS * sizeof *blocks->features);
    }
}

float hog_score(const float *features, const float model[MODEL_SIZE]) {
    float score = model[FEATURES];
    for (int i = 0; i < FEATURES; i++) {
        score += features[i] * model[i];
    }
    return score;
}

void hog_scan(const uint8_t *pixels, const float model[MODEL_SIZE], scores *scores) {
    static blocks blocks;
    for (int i = 0; i < LEVELS; i++) {
        level level = level_at(i);
        hog_describe(pixels, &level, &blocks);
        for (int window = 0; window < level.window_columns * level.window_rows; window++) {
            float features[FEATURES];
            hog_window(&blocks, &level, window, features);
            scores->of[i][window] = hog_score(features, model);
        }
    }
}
