/* Finding a device's files by its PCI address. */
#include "node/sandbox/device_files.h"

#include <glob.h>
#include <inttypes.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "node/probes/kernel_files.h"

#define ADDRESS_SIZE 48
#define MINOR_LABEL "Device Minor:"

/* Takes the name. */
static void add(file_names *files, char *name) {
    bool is_new = true;
    for (size_t i = 0; i < files->count; i++) {
        is_new &= strcmp(files->names[i], name) != 0;
    }
    if (is_new && !hy_names_add(files, name, NULL)) {
        out_of_memory();
    }
    free(name);
}

/* The one match of DIRECTORY/ADDRESS/REST, for free(). Several would not say which is the one. */
static char *find(const device *device, const char *root, const char *directory, const char *rest) {
    char address[ADDRESS_SIZE];
    hy_pci_format(&device->address, address, sizeof address);
    char *pattern =
        format_text("%s%s/%s%s%s", root, directory,
                    device->address.domain == PCI_ANY_DOMAIN ? "*:" : "", address, rest);
    glob_t found = {0};
    bool is_one = glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1;
    char *match = is_one ? copy_text(found.gl_pathv[0]) : NULL;
    globfree(&found);
    free(pattern);
    return match;
}

static void add_nvidia_files(file_names *files, const device *device, const char *root) {
    char *directory = find(device, root, "/proc/driver/nvidia/gpus", "");
    char *information = directory ? kernel_file_read(directory, "/information") : NULL;
    const char *label = information ? strstr(information, MINOR_LABEL) : NULL;
    if (label) {
        add(files, format_text("/dev/nvidia%ld", strtol(label + strlen(MINOR_LABEL), NULL, 10)));
        add(files, copy_text("/dev/nvidiactl"));
        add(files, copy_text("/dev/nvidia-uvm"));
        add(files, copy_text("/dev/nvidia-uvm-tools"));
    }
    free(information);
    free(directory);
}

static void add_kernel_file(file_names *files, const device *device, const char *root,
                            const char *pattern, const char *directory) {
    char *found = find(device, root, "/sys/bus/pci/devices", pattern);
    if (found) {
        add(files, format_text("%s%s", directory, strrchr(found, '/')));
    }
    free(found);
}

void device_files_add(file_names *files, const device *device, const char *root) {
    if (!device->address.is_known) {
        return;
    }
    add_nvidia_files(files, device, root);
    add_kernel_file(files, device, root, "/drm/renderD*", "/dev/dri");
    add_kernel_file(files, device, root, "/accel/accel*", "/dev/accel");
    if (device->vendor == VENDOR_AMD) {
        add(files, copy_text("/dev/kfd"));
    }
}
