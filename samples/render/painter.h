/* The work that one item stands for: drawing a view, and encoding it. */
#ifndef SAMPLES_RENDER_PAINTER_H
#define SAMPLES_RENDER_PAINTER_H

#include "samples/render/render.hydra.h"
#include "samples/render/scene.h"

/* Set `volume_file`, and zero the rest. */
typedef struct painter {
    const char *volume_file;
    scene *scene; /* made for the first view, so that a worker which gets none costs nothing */
    Render__Frame frame;
} painter;

/* The frame lasts until the next call. All the views must have one `detail`. NULL if it fails. */
const Render__Frame *painter_paint(painter *painter, const Render__View *view,
                                   hydra_status *status);

void painter_free(painter *painter);

#endif
