/* Keeps a static program from needing the machine's shared libraries and locales. */
#include <errno.h>
#include <langinfo.h>
#include <stddef.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */

/* A library would bring the machine's C library into a process that has another, and crash it. */
void *__wrap_dlopen(const char *file, int flags) {
    (void)file, (void)flags;
    return NULL;
}

char *__wrap_dlerror(void) {
    static char reason[] = "a portable build cannot load libraries";
    return reason;
}

/* glibc's own way to name services and character sets. It has "files", "dns" and UTF-8 built in. */
void *__wrap___libc_dlopen_mode(const char *file, int flags) {
    return __wrap_dlopen(file, flags);
}

char *__real_nl_langinfo(nl_item item);

/* The machine may have no locale that this glibc reads, and libarchive would refuse zip's names. */
char *__wrap_nl_langinfo(nl_item item) {
    static char character_set[] = "UTF-8";
    return item == CODESET ? character_set : __real_nl_langinfo(item);
}

/* NOLINTEND(bugprone-reserved-identifier) */

/* ---- libudev, which has no static form. hwloc asks it only about disks. ---- */

void *udev_new(void) {
    errno = ENOSYS;
    return NULL;
}

void *udev_unref(void *udev) {
    (void)udev;
    return NULL;
}

void *udev_device_new_from_subsystem_sysname(void *udev, const char *subsystem, const char *name) {
    (void)udev, (void)subsystem, (void)name;
    return NULL;
}

const char *udev_device_get_property_value(void *device, const char *key) {
    (void)device, (void)key;
    return NULL;
}

void *udev_device_unref(void *device) {
    (void)device;
    return NULL;
}

/* ---- libsystemd, which has none either. libdbus asks it only on behalf of a bus's server. ---- */

int sd_listen_fds(int unset_environment) {
    (void)unset_environment;
    return -ENOSYS;
}

int sd_is_socket(int descriptor, int family, int type, int listening) {
    (void)descriptor, (void)family, (void)type, (void)listening;
    return -ENOSYS;
}
