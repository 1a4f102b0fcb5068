/* Density volumes, in the .den format that VolPack's examples use. */
#ifndef SAMPLES_RENDER_VOLUME_H
#define SAMPLES_RENDER_VOLUME_H

#include <hydra/status.h>

typedef struct volume {
    int lengths[3];     /* x, y and z */
    uint8_t *densities; /* for free(); x varies fastest */
} volume;

size_t volume_voxel_count(const volume *volume);

/* It fails if the volume would be too large at `detail` times its resolution. */
bool volume_read(volume *volume, const char *file, int detail, hydra_status *status);

/* Resamples it to `detail` times its resolution. */
bool volume_refine(volume *volume, int detail, hydra_status *status);

#endif
