/* A volume that is lit and ready to be drawn from any side. */
#ifndef SAMPLES_RENDER_SCENE_H
#define SAMPLES_RENDER_SCENE_H

#include <hydra/status.h>

typedef struct scene scene;

scene *scene_create(const char *volume_file, int detail, hydra_status *status);

/* Accepts NULL. */
void scene_destroy(scene *scene);

/* Returns size x size RGB pixels for free(), or NULL. They do not depend on earlier pictures. */
uint8_t *scene_draw(scene *scene, double degrees, int size, hydra_status *status);

#endif
