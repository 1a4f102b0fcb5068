/* Classifying, lighting and drawing a volume with VolPack's shear-warp renderer. */
#include "samples/render/scene.h"

#include <math.h>
#include <stdlib.h>
#include <volpack.h>

#include "samples/render/volume.h"

#define CHANNELS 3
#define FULL 255

typedef struct voxel {
    uint16_t normal;
    uint8_t density;
    uint8_t gradient;
} voxel;

enum field {
    NORMAL,
    DENSITY,
    GRADIENT,
    FIELD_COUNT
};

/* Tissue fades in over this range of densities. Below it is air, and the scan's noise. */
#define CLEAR_DENSITY 19
#define OPAQUE_DENSITY 40

static const double tissue_colour[CHANNELS] = {0.94, 0.66, 0.55};

/* A warm light from above, a weak fill, and a cool one that picks out the far edge. */
static const struct {
    double direction[3];
    double colour[CHANNELS];
} lights[] = {
    {{0.5, 0.6, 1.0}, {1.00, 0.96, 0.88}},
    {{-0.6, -0.3, 1.0}, {0.22, 0.22, 0.28}},
    {{-1.0, 0.3, -0.25}, {0.30, 0.50, 0.85}},
};

#define AMBIENT 0.10
#define DIFFUSE 0.75
#define SPECULAR 0.16
#define SHININESS 24

/* What is further back is darker. */
#define FRONT_BRIGHTNESS 1.45
#define FOG_DENSITY 1.1

/* Enough for every view, so that the table's rounding cannot depend on which came first. */
#define FOG_TABLE_ENTRIES 1024

#define LEAST_VOXEL_OPACITY 0.05
#define ENOUGH_RAY_OPACITY 0.98

#define FIRST_DEGREES 130
#define TILT_DEGREES (-12)
#define HALF_WINDOW 0.43
#define HALF_DEPTH 0.5
#define WINDOW_SHIFT 0.045 /* the head lies low in its volume */

static const double backdrop_centre[CHANNELS] = {38, 46, 62};
static const double backdrop_corner[CHANNELS] = {8, 10, 16};

struct scene {
    vpContext *context;
    float opacities[VP_SCALAR_MAX + 1];
    float colours[VP_NORM_MAX + 1][CHANNELS]; /* by normal */
};

/* A context remembers its first error, so one check covers all the calls before it. */
static bool check(const scene *scene, hydra_status *status) {
    vpResult error = vpGetError(scene->context);
    return error == VP_OK ||
           hydra_status_set(status, HYDRA_INTERNAL, "VolPack failed: %s", vpGetErrorString(error));
}

/* ---- Setting up ---- */

static void classify(scene *scene, const volume *volume) {
    vpContext *context = scene->context;
    for (int density = 0; density <= VP_SCALAR_MAX; density++) {
        float part = (float)(density - CLEAR_DENSITY) / (OPAQUE_DENSITY - CLEAR_DENSITY);
        scene->opacities[density] = fminf(fmaxf(part, 0), 1);
    }
    vpSetVolumeSize(context, volume->lengths[0], volume->lengths[1], volume->lengths[2]);
    vpSetVoxelSize(context, sizeof(voxel), FIELD_COUNT, NORMAL + 1, 1);
    vpSetVoxelField(context, NORMAL, VP_NORM_SIZE, offsetof(voxel, normal), VP_NORM_MAX);
    vpSetVoxelField(context, DENSITY, VP_SCALAR_SIZE, offsetof(voxel, density), VP_SCALAR_MAX);
    vpSetVoxelField(context, GRADIENT, VP_GRAD_SIZE, offsetof(voxel, gradient), VP_GRAD_MAX);
    vpSetClassifierTable(context, 0, DENSITY, scene->opacities, sizeof scene->opacities);
    vpSetd(context, VP_MIN_VOXEL_OPACITY, LEAST_VOXEL_OPACITY);
    vpSetd(context, VP_MAX_RAY_OPACITY, ENOUGH_RAY_OPACITY);
    vpClassifyScalars(context, volume->densities, (int)volume_voxel_count(volume), DENSITY,
                      GRADIENT, NORMAL);
}

static void set_material(vpContext *context, const double colour[CHANNELS]) {
    vpSetMaterial(context, VP_MATERIAL0, VP_AMBIENT, VP_BOTH_SIDES, AMBIENT * colour[0],
                  AMBIENT * colour[1], AMBIENT * colour[2]);
    vpSetMaterial(context, VP_MATERIAL0, VP_DIFFUSE, VP_BOTH_SIDES, DIFFUSE * colour[0],
                  DIFFUSE * colour[1], DIFFUSE * colour[2]);
    vpSetMaterial(context, VP_MATERIAL0, VP_SPECULAR, VP_BOTH_SIDES, SPECULAR, SPECULAR, SPECULAR);
    vpSetMaterial(context, VP_MATERIAL0, VP_SHINYNESS, VP_BOTH_SIDES, SHININESS, 0, 0);
}

static void light(scene *scene) {
    vpContext *context = scene->context;
    vpSetLookupShader(context, CHANNELS, 1, NORMAL, (float *)scene->colours, sizeof scene->colours,
                      0, NULL, 0);
    set_material(context, tissue_colour);
    for (int i = 0; i < (int)(sizeof lights / sizeof *lights); i++) {
        const double *direction = lights[i].direction;
        const double *colour = lights[i].colour;
        vpSetLight(context, VP_LIGHT0 + i, VP_DIRECTION, direction[0], direction[1], direction[2]);
        vpSetLight(context, VP_LIGHT0 + i, VP_COLOR, colour[0], colour[1], colour[2]);
        vpEnable(context, VP_LIGHT0 + i, true);
    }
    vpSeti(context, VP_DEPTH_CUE_SIZE_HINT, FOG_TABLE_ENTRIES);
    vpSetDepthCueing(context, FRONT_BRIGHTNESS, FOG_DENSITY);
    vpEnable(context, VP_DEPTH_CUE, true);
}

static void aim(vpContext *context) {
    vpSeti(context, VP_CONCAT_MODE, VP_CONCAT_LEFT);
    vpCurrentMatrix(context, VP_PROJECT);
    vpIdentityMatrix(context);
    vpWindow(context, VP_PARALLEL, -HALF_WINDOW, HALF_WINDOW, WINDOW_SHIFT - HALF_WINDOW,
             WINDOW_SHIFT + HALF_WINDOW, -HALF_DEPTH, HALF_DEPTH);
    vpCurrentMatrix(context, VP_MODEL);
}

scene *scene_create(const char *volume_file, int detail, hydra_status *status) {
    scene *scene = calloc(1, sizeof *scene);
    if (!scene) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
        return NULL;
    }
    scene->context = vpCreateContext();
    volume volume;
    bool ok =
        volume_read(&volume, volume_file, detail, status) && volume_refine(&volume, detail, status);
    if (ok) {
        classify(scene, &volume);
        light(scene);
        aim(scene->context);
        ok = check(scene, status);
    }
    free(volume.densities);
    if (!ok) {
        scene_destroy(scene);
    }
    return ok ? scene : NULL;
}

void scene_destroy(scene *scene) {
    if (scene) {
        vpDestroyContext(scene->context);
        free(scene);
    }
}

/* ---- Drawing ---- */

/* Turns RGBA, whose colours are already weighted by their opacity, into RGB in the same place. */
static void add_backdrop(uint8_t *pixels, int size) {
    const uint8_t *from = pixels;
    for (int y = 0; y < size; y++) {
        for (int x = 0; x < size; x++, from += CHANNELS + 1) {
            double across = (double)x / size - 0.5;
            double down = (double)y / size - 0.5;
            double outward = 2 * (across * across + down * down);
            double showing = 1 - (double)from[CHANNELS] / FULL;
            for (int i = 0; i < CHANNELS; i++) {
                double backdrop = backdrop_centre[i] * (1 - outward) + backdrop_corner[i] * outward;
                int value = from[i] + (int)(backdrop * showing);
                *pixels++ = (uint8_t)(value < FULL ? value : FULL);
            }
        }
    }
}

uint8_t *scene_draw(scene *scene, double degrees, int size, hydra_status *status) {
    uint8_t *pixels = calloc((size_t)size * (size_t)size, CHANNELS + 1);
    if (!pixels) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
        return NULL;
    }
    vpContext *context = scene->context;
    vpIdentityMatrix(context);
    vpRotate(context, VP_Y_AXIS, FIRST_DEGREES + degrees);
    vpRotate(context, VP_X_AXIS, TILT_DEGREES);
    vpSetImage(context, pixels, size, size, size * (CHANNELS + 1), VP_RGBA);
    vpShadeTable(context);
    vpRenderClassifiedVolume(context);
    if (!check(scene, status)) {
        free(pixels);
        return NULL;
    }
    add_backdrop(pixels, size);
    return pixels;
}
