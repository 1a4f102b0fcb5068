/* From scores to boxes, and from boxes to a picture. */
#ifndef SAMPLES_DETECT_BOXES_H
#define SAMPLES_DETECT_BOXES_H

#include "samples/detect/hog.h"

#define MOST_BOXES 32

/* The area that two share, as a part of the area that they cover. */
float box_overlap(box one, box other);

/* The windows that score above 0 and overlap no better one, best first. Returns how many. */
size_t choose_boxes(const scores *scores, box chosen[MOST_BOXES]);

/* The frame in colour with the boxes on it, as a PNG file for free(); or NULL. */
uint8_t *draw_boxes(const uint8_t *pixels, const box *boxes, size_t count, size_t *size_bytes);

#endif
