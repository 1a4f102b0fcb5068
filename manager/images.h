/* Finding an image in the library, and what a job that names one is given. */
#ifndef HYDRA_MANAGER_IMAGES_H
#define HYDRA_MANAGER_IMAGES_H

#include "manager/manager.h"
#include "manager/store/images.h"

#define GUEST_DEFAULT_MEMORY_BYTES (256LL << 20)
#define GUEST_LEAST_MEMORY_BYTES (128LL << 20)
#define GUEST_MOST_CPUS 255

/* The user's own image of that name, or else the shared one. Other people's look like none. */
bool images_find(manager *manager, int64_t user, const char *name, image_record *image,
                 hydra_status *status);

/* `spec` points into the rest and into the spec that was given, so this must not be moved. */
typedef struct completed_spec {
    Hydra__V1__JobSpec spec;
    Hydra__V1__Requirements requirements;
    Hydra__V1__Image image;
    image_record record;
} completed_spec;

/*
 * For every spec that a user submits. If it names an image, this fills in the rest of that, the
 * guests' architecture and their memory. It refuses what a guest cannot do, and what only the
 * manager may set. Accepts NULL, and refuses it.
 */
bool images_complete_spec(manager *manager, int64_t user, const Hydra__V1__JobSpec *given,
                          completed_spec *made, hydra_status *status);

/* Whether the job's guests start from this archive. */
bool spec_has_image(const Hydra__V1__JobSpec *spec, int64_t owner, const char *digest);

#endif
