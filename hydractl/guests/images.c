/* hydractl image add, list and remove. */
#include <hydra/archive.h>

#include "cluster/files.h"
#include "cluster/name.h"
#include "cluster/program/image.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "hydra/v1/images.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

static void write_images(Hydra__V1__Image *const *images, size_t count) {
    table table = table_with_headings(
        (const char *[]){"NAME", "ARCHITECTURE", "SIZE", "OWNER", "FOR", "ADDED", NULL});
    for (size_t i = 0; i < count; i++) {
        const Hydra__V1__Image *image = images[i];
        table_add(&table, "%s", image->name);
        table_add(&table, "%s", image->architecture);
        table_add(&table, "%s", size_roughly(image->size_bytes).text);
        table_add(&table, "%s", image->user);
        table_add(&table, "%s", image->is_shared ? "everyone" : "its owner");
        table_add_date(&table, image->created_ms);
    }
    table_print(&table);
}

static exit_status with_image_name(const invocation *invocation, manager_action *action) {
    hydra_status status;
    return hy_name_check(invocation->arguments[0], &status)
               ? with_manager(invocation, action)
               : report_usage(invocation, "%s", status.message);
}

/* ---- image add ---- */

/* It sends only the files that the format names, and not what else is in the directory. */
static bool upload(hydra_channel *channel, const char *directory, const image_facts *facts,
                   hydra_digest *digest, hydra_status *status) {
    const char *names[] = {IMAGE_SETTINGS_FILE, IMAGE_KERNEL_FILE,
                           facts->is_qcow2 ? IMAGE_QCOW2_DISK_FILE : IMAGE_RAW_DISK_FILE,
                           IMAGE_INITRD_FILE};
    size_t count = COUNT_OF(names) - !facts->has_initrd;
    path files[COUNT_OF(names)];
    hydra_input inputs[COUNT_OF(names)];
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = hy_path_format(&files[i], status, "%s/%s", directory, names[i]);
        inputs[i] = (hydra_input){.path = files[i].text, .name = names[i]};
    }
    hydra_uploader *uploader = must(hydra_uploader_create(channel, NULL));
    ok = ok && hydra_uploader_add_inputs(uploader, inputs, count, digest, status) &&
         hydra_uploader_flush(uploader, status);
    hydra_uploader_destroy(uploader);
    return ok;
}

static void print_image(const void *message) {
    write_images((Hydra__V1__Image *[]){(Hydra__V1__Image *)message}, 1);
}

static exit_status add_image(const invocation *invocation, hydra_channel *channel) {
    const char *directory = invocation->arguments[1];
    image_facts facts;
    hydra_digest digest;
    hydra_status status;
    if (!image_inspect(directory, &facts, &status)) {
        return report_failure("%s is not an image: %s", directory, status.message);
    }
    if (!upload(channel, directory, &facts, &digest, &status)) {
        return report_manager_failure(&status);
    }
    Hydra__V1__AddImageRequest request = HYDRA__V1__ADD_IMAGE_REQUEST__INIT;
    request.name = invocation->arguments[0];
    request.digest = digest.text;
    request.architecture = (char *)facts.architecture;
    void *reply = hydra_v1_images_add_image(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_images_proto, reply, &status, print_image);
}

static exit_status run_add(const invocation *invocation) {
    return with_image_name(invocation, add_image);
}

const command image_add_command = {
    .name = "image add",
    .summary = "Put a virtual machine's image in the manager's library",
    .usage = "NAME DIRECTORY [--json]",
    .description =
        "The directory has image.ini, kernel, perhaps initrd, and disk.raw or disk.qcow2.\n"
        "tools/make-image builds a small one. An administrator's images are for\n"
        "everyone, and anyone else's are for them alone.",
    .example = "hydractl image add busybox ./busybox-image\n"
               "hydractl submit --vm busybox --wait -- uname -a",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .min_arguments = 2,
    .max_arguments = 2,
    .run = run_add,
};

/* ---- image list ---- */

static void print_images(const void *message) {
    const Hydra__V1__ListImagesResponse *listing = message;
    write_images(listing->images, listing->n_images);
}

static exit_status list_images(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__ListImagesRequest request = HYDRA__V1__LIST_IMAGES_REQUEST__INIT;
    hydra_status status;
    void *reply = hydra_v1_images_list_images(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_images_proto, reply, &status, print_images);
}

const command image_list_command = {
    .name = "image list",
    .summary = "List the images that --vm can name",
    .usage = "[--json]",
    .description = "SIZE is what it takes on the manager, compressed. An administrator also sees\n"
                   "other users' own images.",
    .example = "hydractl image list",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = list_images,
};

/* ---- image remove ---- */

static exit_status remove_image(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__RemoveImageRequest request = HYDRA__V1__REMOVE_IMAGE_REQUEST__INIT;
    request.name = invocation->arguments[0];
    request.user = flag_or_empty(invocation, "user");
    hydra_status status;
    void *reply = hydra_v1_images_remove_image(channel, &request, &prompt_call, &status);
    return confirm_reply(reply, &status, "removed the image %s", request.name);
}

static exit_status run_remove(const invocation *invocation) {
    return with_image_name(invocation, remove_image);
}

const command image_remove_command = {
    .name = "image remove",
    .summary = "Remove an image that no active job uses",
    .usage = "NAME [--user NAME]",
    .description = "A job that has failed or was cancelled can still be retried with it.",
    .example = "hydractl image remove busybox",
    .flags = (const flag[]){{"user", 0, "NAME", "for an administrator: remove this user's"}, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_remove,
};
