/*
 * What an image is: a directory of files with fixed names, from which a guest starts. Anyone may
 * have made it, so nothing in it may name a file outside.
 */
#ifndef HYDRA_PROGRAM_IMAGE_H
#define HYDRA_PROGRAM_IMAGE_H

#include <hydra/status.h>

#define IMAGE_SETTINGS_FILE "image.ini"
#define IMAGE_KERNEL_FILE "kernel"
#define IMAGE_INITRD_FILE "initrd"
#define IMAGE_RAW_DISK_FILE "disk.raw"
#define IMAGE_QCOW2_DISK_FILE "disk.qcow2"

#define IMAGE_MAX_BOOT_FILE_BYTES (1LL << 30)
#define IMAGE_MAX_DISK_BYTES (1LL << 40)
#define IMAGE_MAX_KERNEL_ARGUMENTS_BYTES 1024

#define QCOW2_MAGIC 0x514649fb

typedef struct image_facts {
    const char *architecture; /* a constant: "x86_64" or "aarch64" */
    char kernel_arguments[IMAGE_MAX_KERNEL_ARGUMENTS_BYTES + 1];
    bool has_initrd;
    bool is_qcow2;
    int64_t disk_bytes; /* as the guest sees it */
} image_facts;

/* Reads and checks an image. A failure names the file within it, but not the directory. */
bool image_inspect(const char *directory, image_facts *facts, hydra_status *status);

/* Gives the size that a guest sees. It refuses a disk that refers to any other file. */
bool image_inspect_qcow2(int file, const char *name, int64_t *disk_bytes, hydra_status *status);

#endif
