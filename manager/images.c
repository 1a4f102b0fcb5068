/* Images, as jobs use them. */
#include "manager/images.h"

#include <string.h>

#include "cluster/name.h"
#include "cluster/program/size.h"
#include "manager/archives.h"

bool images_find(manager *manager, int64_t user, const char *name, image_record *image,
                 hydra_status *status) {
    if (!hy_name_check(name, status)) {
        return false;
    }
    if (store_find_image(manager->store, user, name, image, status)) {
        return true;
    }
    return status->code == HYDRA_NOT_FOUND &&
           hydra_status_set(status, HYDRA_NOT_FOUND,
                            "there is no image %s: see \"hydractl image list\"", name);
}

static bool refuse(hydra_status *status, const char *cause) {
    return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s", cause);
}

static bool check_guests(const Hydra__V1__JobSpec *spec, hydra_status *status) {
    const Hydra__V1__Requirements *needs = spec->requirements;
    if (needs->gpus != 0 ||
        needs->device != HYDRA__V1__REQUIREMENTS__DEVICE_CHOICE__DEVICE_CHOICE_UNSPECIFIED) {
        return refuse(status, "a guest cannot use a node's GPUs or other devices: leave out --gpus "
                              "and --device, or --vm");
    }
    if (spec->client_timeout_ms != 0) {
        return refuse(status, "a skeleton's workers cannot run in guests, which have no socket to "
                              "their node: leave out the image, or use a virtual cluster");
    }
    if (needs->cpus > GUEST_MOST_CPUS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a guest may have at most %d CPUs, not %d", GUEST_MOST_CPUS,
                                needs->cpus);
    }
    return needs->memory_bytes >= GUEST_LEAST_MEMORY_BYTES ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "a guest needs at least %s of memory for its kernel: raise --mem, or "
                            "leave it out for %s",
                            size_roughly(GUEST_LEAST_MEMORY_BYTES).text,
                            size_roughly(GUEST_DEFAULT_MEMORY_BYTES).text);
}

bool images_complete_spec(manager *manager, int64_t user, const Hydra__V1__JobSpec *given,
                          completed_spec *made, hydra_status *status) {
    static const Hydra__V1__Requirements nothing = HYDRA__V1__REQUIREMENTS__INIT;
    if (!given) {
        return refuse(status, "spec is missing");
    }
    if (given->virtual_cluster[0]) {
        return refuse(status, "only the manager sets virtual_cluster: use \"hydractl vcluster "
                              "create\"");
    }
    made->spec = *given;
    made->requirements = given->requirements ? *given->requirements : nothing;
    if (!given->image) {
        return !made->requirements.guest_architecture[0] ||
               refuse(status, "only the manager sets guest_architecture: name an image instead");
    }
    if (!images_find(manager, user, given->image->name, &made->record, status)) {
        return false;
    }
    made->image = image_record_describe(&made->record);
    made->spec.image = &made->image;
    made->spec.requirements = &made->requirements;
    made->requirements.guest_architecture = made->record.architecture;
    if (made->requirements.memory_bytes == 0) {
        made->requirements.memory_bytes = GUEST_DEFAULT_MEMORY_BYTES;
    }
    return check_guests(&made->spec, status) &&
           archives_claim(manager, made->image.owner, made->image.digest, status);
}

bool spec_has_image(const Hydra__V1__JobSpec *spec, int64_t owner, const char *digest) {
    return spec->image && spec->image->owner == owner && !strcmp(spec->image->digest, digest);
}
