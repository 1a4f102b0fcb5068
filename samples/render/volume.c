/* Reading and resampling a volume. */
#include "samples/render/volume.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <volpack.h>

/* The header is 16-bit numbers, in the byte order in which the first reads as the version. */
#define HEADER_BYTES 62
#define VERSION 1
#define LENGTHS_OFFSET 50

#define LEAST_LENGTH 4
#define MOST_VOXELS (256 * 1024 * 1024)

size_t volume_voxel_count(const volume *volume) {
    return (size_t)volume->lengths[0] * (size_t)volume->lengths[1] * (size_t)volume->lengths[2];
}

static volume refined(const volume *coarse, int detail) {
    const int *lengths = coarse->lengths;
    return (volume){.lengths = {lengths[0] * detail, lengths[1] * detail, lengths[2] * detail}};
}

static int number_at(const uint8_t *bytes, bool is_big_endian) {
    return bytes[!is_big_endian] << 8 | bytes[is_big_endian];
}

/* Returns what is wrong, or NULL. */
static const char *read_contents(volume *volume, FILE *stream, int detail) {
    uint8_t header[HEADER_BYTES];
    if (fread(header, sizeof header, 1, stream) != 1) {
        return ferror(stream) ? strerror(errno) : "it is no .den file";
    }
    bool is_big_endian = header[0] == 0;
    bool fits = true;
    for (size_t axis = 0; axis < 3; axis++) {
        int length = number_at(header + LENGTHS_OFFSET + 2 * axis, is_big_endian);
        if (number_at(header, is_big_endian) != VERSION || length < LEAST_LENGTH) {
            return "it is no .den file";
        }
        volume->lengths[axis] = length;
        fits = fits && length * detail < VP_MAX_VOLUME_DIM;
    }
    struct volume fine = refined(volume, detail);
    if (!fits || volume_voxel_count(&fine) > MOST_VOXELS) {
        return "it would have over 1,023 voxels a side or 2^28 in all (lower --detail)";
    }
    volume->densities = malloc(volume_voxel_count(volume));
    if (!volume->densities) {
        return "out of memory";
    }
    return fread(volume->densities, volume_voxel_count(volume), 1, stream) == 1
               ? NULL
               : "it is shorter than its header says";
}

bool volume_read(volume *volume, const char *file, int detail, hydra_status *status) {
    *volume = (struct volume){0};
    FILE *stream = fopen(file, "rb");
    if (!stream) {
        return hydra_status_set(status, HYDRA_NOT_FOUND,
                                "cannot open the volume %s: %s (libvolpack1-dev has brainsmall.den "
                                "among its examples; name it with --volume)",
                                file, strerror(errno));
    }
    const char *fault = read_contents(volume, stream, detail);
    fclose(stream);
    return !fault || hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                      "cannot use the volume %s: %s", file, fault);
}

bool volume_refine(volume *volume, int detail, hydra_status *status) {
    if (detail == 1) {
        return true;
    }
    struct volume fine = refined(volume, detail);
    fine.densities = malloc(volume_voxel_count(&fine));
    if (!fine.densities ||
        vpResample3D(volume->densities, volume->lengths[0], volume->lengths[1], volume->lengths[2],
                     fine.densities, fine.lengths[0], fine.lengths[1], fine.lengths[2], VP_UCHAR,
                     VP_BSPLINE_FILTER) != VP_OK) {
        free(fine.densities);
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                "cannot resample the volume (lower --detail)");
    }
    free(volume->densities);
    *volume = fine;
    return true;
}
