/* Made-up street scenes, in which figures walk past buildings, trees and posts. */
#ifndef SAMPLES_DETECT_SCENE_H
#define SAMPLES_DETECT_SCENE_H

#include <stdint.h>

#define FRAME_WIDTH 480
#define FRAME_HEIGHT 272
#define FRAME_PIXELS (FRAME_WIDTH * FRAME_HEIGHT)
#define SCENE_FIGURES 3

typedef struct box {
    float left;
    float top;
    float width;
    float height;
    float score;
} box;

typedef struct scene {
    uint8_t pixels[FRAME_PIXELS];
    box figures[SCENE_FIGURES]; /* the window that frames each one best */
} scene;

/* The seed chooses the street and who is in it, and `moment` how far they have walked. */
void scene_draw(scene *scene, uint64_t seed, int moment);

/* The next number, from `least` up to `most`, of the series that `*state` is in. */
float random_between(uint64_t *state, float least, float most);

#endif
