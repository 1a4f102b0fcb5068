/* The output directory: each frame as it arrives, a page that shows them, and the animation. */
#ifndef SAMPLES_RENDER_FILM_H
#define SAMPLES_RENDER_FILM_H

#include "samples/render/render.hydra.h"

#define MOST_FRAMES 3600

#define VIEWER_FILE "index.html"
#define ANIMATION_FILE "animation.webp"

typedef struct film film;

/* Makes the directory if need be, and removes an earlier film's files from it. NULL if it fails. */
film *film_create(const char *directory, int frame_count, hydra_status *status);

/* Accepts NULL. */
void film_destroy(film *film);

/* The animation has the frames in the order in which they are added. */
bool film_add(film *film, const Render__Frame *frame, hydra_status *status);
bool film_save_animation(film *film, hydra_status *status);

#endif
