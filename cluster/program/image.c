/* Checking an image's files and reading its settings. */
#include "cluster/program/image.h"

#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"

#define MAX_SETTINGS_BYTES 4096
#define SECTOR_BYTES 512

/* Where the fields of a qcow2 header are. The last came with version 3. */
enum {
    QCOW2_VERSION_AT = 4,
    QCOW2_BACKING_FILE_AT = 8,
    QCOW2_SIZE_AT = 24,
    QCOW2_ENCRYPTION_AT = 32,
    QCOW2_INCOMPATIBLE_FEATURES_AT = 72,
    QCOW2_HEADER_BYTES = 80,
};

#define QCOW2_COMPRESSION_FEATURE UINT64_C(8)

static const char *const architectures[] = {"x86_64", "aarch64"};

/* ---- Files ---- */

static int open_member(int directory, const char *name, int64_t max_bytes, hydra_status *status) {
    struct stat facts;
    if (fstatat(directory, name, &facts, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT) {
        hydra_status_set(status, HYDRA_NOT_FOUND, "it has no file \"%s\"", name);
        return -1;
    }
    int file = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 && errno != ELOOP) {
        hy_file_error(status, "read", name);
    } else if (file < 0 || fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                         "\"%s\" is a link or not a plain file: put a copy there", name);
    } else if (facts.st_size == 0 || facts.st_size > max_bytes) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "\"%s\" must have 1 to %lld bytes", name,
                         (long long)max_bytes);
    } else {
        return file;
    }
    if (file >= 0) {
        close(file);
    }
    return -1;
}

static bool has_member(int directory, const char *name) {
    struct stat facts;
    return fstatat(directory, name, &facts, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool check_boot_file(int directory, const char *name, hydra_status *status) {
    int file = open_member(directory, name, IMAGE_MAX_BOOT_FILE_BYTES, status);
    return file >= 0 && close(file) == 0;
}

/* ---- The kernel ---- */

/* The forms that QEMU's -kernel takes. */
static const struct kernel_mark {
    const char *architecture; /* NULL for either */
    off_t offset;
    const char *bytes;
} kernel_marks[] = {
    {"x86_64", 0x202, "HdrS"},  {"aarch64", 0x38, "ARM\x64"}, {"aarch64", 4, "zimg"},
    {"aarch64", 0, "\x1f\x8b"}, {NULL, 0, "\177ELF"},
};

static bool has_mark(int file, const struct kernel_mark *mark, const char *architecture) {
    char found[sizeof(uint32_t)];
    size_t size_bytes = strlen(mark->bytes);
    return (!mark->architecture || !strcmp(mark->architecture, architecture)) &&
           pread(file, found, size_bytes, mark->offset) == (ssize_t)size_bytes &&
           !memcmp(found, mark->bytes, size_bytes);
}

static bool check_kernel(int directory, const char *architecture, hydra_status *status) {
    int file = open_member(directory, IMAGE_KERNEL_FILE, IMAGE_MAX_BOOT_FILE_BYTES, status);
    if (file < 0) {
        return false;
    }
    bool is_kernel = false;
    for (size_t i = 0; i < COUNT_OF(kernel_marks); i++) {
        is_kernel |= has_mark(file, &kernel_marks[i], architecture);
    }
    close(file);
    return is_kernel ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "\"" IMAGE_KERNEL_FILE "\" is not a Linux kernel for %s", architecture);
}

/* ---- The disk ---- */

static uint64_t big_endian(const uint8_t *bytes, size_t size_bytes) {
    uint64_t value = 0;
    for (size_t i = 0; i < size_bytes; i++) {
        value = value << CHAR_BIT | bytes[i];
    }
    return value;
}

bool image_inspect_qcow2(int file, const char *name, int64_t *disk_bytes, hydra_status *status) {
    uint8_t header[QCOW2_HEADER_BYTES] = {0};
    bool is_whole = pread(file, header, sizeof header, 0) == sizeof header;
    uint64_t version = big_endian(header + QCOW2_VERSION_AT, sizeof(uint32_t));
    if (!is_whole || big_endian(header, sizeof(uint32_t)) != QCOW2_MAGIC || version < 2 ||
        version > 3) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "\"%s\" is not a qcow2 disk", name);
    }
    uint64_t features =
        version == 3 ? big_endian(header + QCOW2_INCOMPATIBLE_FEATURES_AT, sizeof features) : 0;
    if (big_endian(header + QCOW2_BACKING_FILE_AT, sizeof(uint64_t)) != 0 ||
        big_endian(header + QCOW2_ENCRYPTION_AT, sizeof(uint32_t)) != 0 ||
        (features & ~QCOW2_COMPRESSION_FEATURE) != 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "\"%s\" has a backing file, a data file, encryption or another "
                                "special feature: make a plain copy with \"qemu-img convert -O "
                                "qcow2\"",
                                name);
    }
    uint64_t size_bytes = big_endian(header + QCOW2_SIZE_AT, sizeof size_bytes);
    if (size_bytes == 0 || size_bytes > IMAGE_MAX_DISK_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "\"%s\" is empty, or a disk of over 1 TiB", name);
    }
    *disk_bytes = (int64_t)size_bytes;
    return true;
}

static bool inspect_disk(int directory, image_facts *facts, hydra_status *status) {
    facts->is_qcow2 = has_member(directory, IMAGE_QCOW2_DISK_FILE);
    if (facts->is_qcow2 == has_member(directory, IMAGE_RAW_DISK_FILE)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "it needs one root disk: either \"" IMAGE_RAW_DISK_FILE
                                "\" or \"" IMAGE_QCOW2_DISK_FILE "\"");
    }
    const char *name = facts->is_qcow2 ? IMAGE_QCOW2_DISK_FILE : IMAGE_RAW_DISK_FILE;
    int file = open_member(directory, name, IMAGE_MAX_DISK_BYTES, status);
    if (file < 0) {
        return false;
    }
    facts->disk_bytes = lseek(file, 0, SEEK_END);
    bool ok = !facts->is_qcow2 || image_inspect_qcow2(file, name, &facts->disk_bytes, status);
    facts->disk_bytes = (facts->disk_bytes + SECTOR_BYTES - 1) / SECTOR_BYTES * SECTOR_BYTES;
    close(file);
    return ok;
}

/* ---- The settings ---- */

typedef struct reading {
    image_facts *facts;
    const char *problem; /* the first */
} reading;

static const char *set_architecture(image_facts *facts, const char *value) {
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        if (!strcmp(value, architectures[i])) {
            facts->architecture = architectures[i];
            return NULL;
        }
    }
    return "the architecture must be x86_64 or aarch64";
}

/* Each line adds to those before. */
static const char *add_kernel_arguments(image_facts *facts, const char *value) {
    for (const char *next = value; *next; next++) {
        if (*next < ' ' || *next > '~') {
            return "kernel-arguments must be printable ASCII";
        }
    }
    size_t used = strlen(facts->kernel_arguments);
    size_t room = sizeof facts->kernel_arguments - used;
    int size = snprintf(facts->kernel_arguments + used, room, "%s%s", used ? " " : "", value);
    return (size_t)size < room ? NULL : "kernel-arguments may have up to 1,024 bytes";
}

static int on_pair(void *context, const char *section, const char *key, const char *value) {
    reading *reading = context;
    const char *problem = "the keys are architecture and kernel-arguments";
    if (section[0] && strcmp(section, "image") != 0) {
        problem = "the only section is [image]";
    } else if (!strcmp(key, "architecture")) {
        problem = set_architecture(reading->facts, value);
    } else if (!strcmp(key, "kernel-arguments")) {
        problem = add_kernel_arguments(reading->facts, value);
    }
    reading->problem = reading->problem ? reading->problem : problem;
    return problem == NULL;
}

static bool read_settings(int directory, image_facts *facts, hydra_status *status) {
    int file = open_member(directory, IMAGE_SETTINGS_FILE, MAX_SETTINGS_BYTES, status);
    if (file < 0) {
        return false;
    }
    char text[MAX_SETTINGS_BYTES + 1] = "";
    bool ok = read(file, text, MAX_SETTINGS_BYTES) >= 0 ||
              hy_file_error(status, "read", IMAGE_SETTINGS_FILE);
    close(file);
    if (!ok) {
        return false;
    }
    reading reading = {.facts = facts};
    ini_max_line = 2 * MAX_SETTINGS_BYTES;
    int line = ini_parse_string(text, on_pair, &reading);
    if (line != 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, IMAGE_SETTINGS_FILE ":%d: %s", line,
                                reading.problem ? reading.problem : "expected KEY = VALUE");
    }
    return facts->architecture ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            IMAGE_SETTINGS_FILE " needs a line such as \"architecture = x86_64\"");
}

bool image_inspect(const char *directory, image_facts *facts, hydra_status *status) {
    *facts = (image_facts){0};
    int root = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0) {
        return hy_file_error(status, "open", "the image's directory");
    }
    facts->has_initrd = has_member(root, IMAGE_INITRD_FILE);
    bool ok = read_settings(root, facts, status) &&
              check_kernel(root, facts->architecture, status) &&
              (!facts->has_initrd || check_boot_file(root, IMAGE_INITRD_FILE, status)) &&
              inspect_disk(root, facts, status);
    close(root);
    return ok;
}
