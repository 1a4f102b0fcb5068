/* Choosing boxes and drawing them. */
#include "samples/detect/boxes.h"

#include <math.h>
#include <png.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A box that has more than this part inside a better one shows the same figure. */
#define MOST_SHARED 0.55F
#define LINE_WIDTH 2
#define CHANNELS 3

static float area(box box) {
    return box.width * box.height;
}

static float shared_area(box one, box other) {
    float width =
        fminf(one.left + one.width, other.left + other.width) - fmaxf(one.left, other.left);
    float height =
        fminf(one.top + one.height, other.top + other.height) - fmaxf(one.top, other.top);
    return fmaxf(width, 0) * fmaxf(height, 0);
}

float box_overlap(box one, box other) {
    float shared = shared_area(one, other);
    return shared / (area(one) + area(other) - shared);
}

static bool repeats_any(box candidate, const box *chosen, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (shared_area(candidate, chosen[i]) >
            MOST_SHARED * fminf(area(candidate), area(chosen[i]))) {
            return true;
        }
    }
    return false;
}

/* Its score is 0 if there is none. */
static box best_remaining(const scores *scores, const box *chosen, size_t count) {
    box best = {0};
    for (int i = 0; i < LEVELS; i++) {
        level level = level_at(i);
        for (int window = 0; window < level.window_columns * level.window_rows; window++) {
            float score = scores->of[i][window];
            if (score > best.score && !repeats_any(window_box(&level, window), chosen, count)) {
                best = window_box(&level, window);
                best.score = score;
            }
        }
    }
    return best;
}

size_t choose_boxes(const scores *scores, box chosen[MOST_BOXES]) {
    size_t count = 0;
    while (count < MOST_BOXES &&
           (chosen[count] = best_remaining(scores, chosen, count)).score > 0) {
        count++;
    }
    return count;
}

static void outline(uint8_t image[][CHANNELS], box box) {
    static const uint8_t green[CHANNELS] = {0, 230, 60};
    int left = (int)fmaxf(box.left, 0);
    int top = (int)fmaxf(box.top, 0);
    int right = (int)fminf(box.left + box.width, FRAME_WIDTH);
    int bottom = (int)fminf(box.top + box.height, FRAME_HEIGHT);
    for (int y = top; y < bottom; y++) {
        for (int x = left; x < right; x++) {
            if (x < left + LINE_WIDTH || x >= right - LINE_WIDTH || y < top + LINE_WIDTH ||
                y >= bottom - LINE_WIDTH) {
                memcpy(image[y * FRAME_WIDTH + x], green, CHANNELS);
            }
        }
    }
}

uint8_t *draw_boxes(const uint8_t *pixels, const box *boxes, size_t count, size_t *size_bytes) {
    static uint8_t image[FRAME_PIXELS][CHANNELS];
    for (int i = 0; i < FRAME_PIXELS; i++) {
        memset(image[i], pixels[i], CHANNELS);
    }
    for (size_t i = 0; i < count; i++) {
        outline(image, boxes[i]);
    }
    png_image header = {.version = PNG_IMAGE_VERSION,
                        .width = FRAME_WIDTH,
                        .height = FRAME_HEIGHT,
                        .format = PNG_FORMAT_RGB,
                        .flags = PNG_IMAGE_FLAG_FAST};
    *size_bytes = PNG_IMAGE_PNG_SIZE_MAX(header);
    uint8_t *png = malloc(*size_bytes);
    if (png && !png_image_write_to_memory(&header, png, size_bytes, false, image, 0, NULL)) {
        free(png);
        return NULL;
    }
    return png;
}
