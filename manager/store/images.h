/* The store's library of images. store.h has the rules. */
#ifndef HYDRA_MANAGER_STORE_IMAGES_H
#define HYDRA_MANAGER_STORE_IMAGES_H

#include <hydra/archive.h>

#include "manager/store/accounts.h"

#define MOST_IMAGES 5000
#define MOST_IMAGES_PER_USER 100

typedef struct image_record {
    int64_t owner;
    bool is_shared; /* its owner was an administrator when it was added */
    int64_t size_bytes;
    int64_t created_ms;
    hydra_digest digest;
    char name[HYDRA_NODE_NAME_SIZE];
    char architecture[HYDRA_NODE_NAME_SIZE];
    char user_name[HYDRA_NODE_NAME_SIZE];
} image_record;

/* It borrows from the record. */
Hydra__V1__Image image_record_describe(image_record *record);

/* A name that its owner has, or for a shared one that another shared one has, is taken. */
void store_add_image(store *store, const image_record *image, store_callback *done, void *context);

/* One that an active job uses is HYDRA_FAILED_PRECONDITION. */
void store_remove_image(store *store, const image_record *image, store_callback *done,
                        void *context);

/* The user's own image of that name, or else the shared one. */
bool store_find_image(store *store, int64_t user, const char *name, image_record *image,
                      hydra_status *status);

/* By name: the user's own and the shared ones, or all if `viewer` is 0. */
bool store_list_images(store *store, int64_t viewer, message_list *images, hydra_status *status);

#endif
