/* The Images service. */
#include "manager/images.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "hydra/v1/images.hydra.h"
#include "manager/access.h"
#include "manager/archives.h"
#include "manager/people/lookup.h"
#include "manager/services/services.h"

#define IMAGE_MAX_BYTES (64LL << 30)

/* A call that waits for its change to reach the disk. */
typedef struct pending {
    manager *manager;
    hydra_call *call;
    image_record image;
} pending;

static pending *keep(manager *manager, hydra_call *call, const image_record *image) {
    pending *kept = allocate(1, sizeof *kept);
    *kept = (pending){manager, call, *image};
    return kept;
}

/* ---- AddImage ---- */

static bool measure(manager *manager, const char *digest, image_record *image,
                    hydra_status *status) {
    open_archive archive;
    if (!archives_claim(manager, image->owner, digest, status) ||
        !archives_open_own(manager, image->owner, digest, &archive, status)) {
        return false;
    }
    close(archive.fd);
    image->digest = archive.digest;
    image->size_bytes = archive.size_bytes;
    return image->size_bytes <= IMAGE_MAX_BYTES ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "the image has %s when it is compressed, and the limit is %s",
                            size_roughly(image->size_bytes).text,
                            size_roughly(IMAGE_MAX_BYTES).text);
}

static bool draft_image(manager *manager, const hydra_call *call,
                        const Hydra__V1__AddImageRequest *request, image_record *image,
                        hydra_status *status) {
    if (!hy_name_check(request->name, status)) {
        return false;
    }
    if (!hy_name_check(request->architecture, NULL)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "the image needs its guest's architecture, such as x86_64");
    }
    *image = (image_record){.owner = access_user(call),
                            .is_shared = access_is_administrator(manager, call)};
    snprintf(image->name, sizeof image->name, "%s", request->name);
    snprintf(image->architecture, sizeof image->architecture, "%s", request->architecture);
    return measure(manager, request->digest, image, status);
}

/* A name that is taken by the same archive means that the call was repeated. */
static bool find_added(manager *manager, const image_record *wanted, image_record *found,
                       hydra_status *status) {
    return images_find(manager, wanted->owner, wanted->name, found, status) &&
           ((!strcmp(found->digest.text, wanted->digest.text) &&
             !strcmp(found->architecture, wanted->architecture)) ||
            hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                             "another image is called %s: choose a new name, or remove that one "
                             "first",
                             wanted->name));
}

static void on_added(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    pending *pending = context;
    pending->manager->arriving_image_count--;
    hydra_status status = *written;
    image_record record;
    if ((written->code == HYDRA_OK || written->code == HYDRA_ALREADY_EXISTS) &&
        find_added(pending->manager, &pending->image, &record, &status)) {
        Hydra__V1__Image reply = image_record_describe(&record);
        hydra_stub_reply(pending->call, &reply.base);
    } else {
        fail_call(pending->call, &status);
    }
    free(pending);
}

static void add_image(hydra_v1_images_add_image_call *call,
                      const Hydra__V1__AddImageRequest *request, void *state) {
    manager *manager = state;
    image_record image;
    hydra_status status;
    if (draft_image(manager, call->base, request, &image, &status)) {
        manager->arriving_image_count++;
        store_add_image(manager->store, &image, on_added, keep(manager, call->base, &image));
    } else {
        fail_call(call->base, &status);
    }
}

/* ---- ListImages ---- */

static void list_images(hydra_v1_images_list_images_call *call,
                        const Hydra__V1__ListImagesRequest *request, void *state) {
    (void)request;
    manager *manager = state;
    int64_t viewer = access_is_administrator(manager, call->base) ? 0 : access_user(call->base);
    message_list images = {0};
    hydra_status status;
    bool ok = store_list_images(manager->store, viewer, &images, &status);
    Hydra__V1__ListImagesResponse reply = HYDRA__V1__LIST_IMAGES_RESPONSE__INIT;
    reply.images = (Hydra__V1__Image **)images.items;
    reply.n_images = images.count;
    reply_with_list(call->base, ok, &reply.base, &images, &status);
}

/* ---- RemoveImage ---- */

/* Only an administrator learns whether there is such a user. */
static bool find_image_of(manager *manager, const hydra_call *call,
                          const Hydra__V1__RemoveImageRequest *request, image_record *image,
                          hydra_status *status) {
    user_record user;
    bool is_found = find_user(manager, request->user, &user, status);
    if (!access_is_administrator(manager, call) && !(is_found && user.id == access_user(call))) {
        return hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                                "only an administrator may remove another user's image");
    }
    return is_found && images_find(manager, user.id, request->name, image, status) &&
           (image->owner == user.id ||
            hydra_status_set(status, HYDRA_NOT_FOUND,
                             "%s has no image %s: see \"hydractl image list\"", user.name,
                             request->name));
}

static bool find_removable(manager *manager, const hydra_call *call,
                           const Hydra__V1__RemoveImageRequest *request, image_record *image,
                           hydra_status *status) {
    bool is_found = request->user[0]
                        ? find_image_of(manager, call, request, image, status)
                        : images_find(manager, access_user(call), request->name, image, status);
    return is_found &&
           (access_may_act_for(manager, call, image->owner) ||
            hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                             "the image %s is shared by %s: ask an administrator to remove it",
                             image->name, image->user_name));
}

static void on_removed(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    pending *pending = context;
    if (written->code == HYDRA_OK) {
        /* One that is being added may have the same archive. The sweep then sees to it. */
        if (pending->manager->arriving_image_count == 0) {
            archives_delete_if_unused(pending->manager, pending->image.owner,
                                      pending->image.digest.text);
        }
        Hydra__V1__RemoveImageResponse reply = HYDRA__V1__REMOVE_IMAGE_RESPONSE__INIT;
        hydra_stub_reply(pending->call, &reply.base);
    } else {
        fail_call(pending->call, written);
    }
    free(pending);
}

static void remove_image(hydra_v1_images_remove_image_call *call,
                         const Hydra__V1__RemoveImageRequest *request, void *state) {
    manager *manager = state;
    image_record image = {0};
    hydra_status status;
    if (find_removable(manager, call->base, request, &image, &status)) {
        store_remove_image(manager->store, &image, on_removed, keep(manager, call->base, &image));
    } else {
        fail_call(call->base, &status);
    }
}

void images_serve(manager *manager) {
    static const hydra_v1_images_handlers handlers = {
        .add_image = add_image,
        .list_images = list_images,
        .remove_image = remove_image,
    };
    hydra_v1_images_serve(manager->server, &handlers, manager);
}
