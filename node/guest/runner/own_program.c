/*
 * The guest's copy of the program is altered to name the loader and the libraries that come with
 * it. LD_LIBRARY_PATH would reach its tasks too, and running it through the loader would leave it
 * unable to run itself again by /proc/self/exe.
 */
#include "node/guest/runner/own_program.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "node/guest/runner/machine_files.h"
#include "node/sandbox/memory_files.h"

#define LOADER_NAME GUEST_NODE_NAME "/ld.so"
#define PROGRAM_MODE (S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH)

static const char loader_path[] = GUEST_HOME "/" LOADER_NAME;

/* The copy has this string at the same place, so its search path can point here. */
static const char library_path[] = GUEST_HOME "/" GUEST_NODE_NAME;

static bool overwrite(int copy, const void *data, size_t size_bytes, size_t offset) {
    return pwrite(copy, data, size_bytes, (off_t)offset) == (ssize_t)size_bytes;
}

/* It takes the place of a search path, or else of the entry that only debuggers use. */
static bool set_library_path(int copy, const ElfW(Phdr) * table, ElfW(Addr) base) {
    ElfW(Addr) strings = 0;
    size_t chosen = 0;
    ElfW(Dyn) entry;
    for (size_t at = table->p_offset;
         pread(copy, &entry, sizeof entry, (off_t)at) == sizeof entry && entry.d_tag != DT_NULL;
         at += sizeof entry) {
        if (entry.d_tag == DT_STRTAB) {
            strings = entry.d_un.d_ptr;
        } else if (entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH ||
                   (entry.d_tag == DT_DEBUG && !chosen)) {
            chosen = at;
        }
    }
    entry = (ElfW(Dyn)){.d_tag = DT_RPATH, .d_un.d_val = (uintptr_t)library_path - base - strings};
    errno = ENOEXEC;
    return chosen && overwrite(copy, &entry, sizeof entry, chosen);
}

static bool alter(int copy, const struct dl_phdr_info *program) {
    bool ok = true;
    for (size_t i = 0; ok && i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &program->dlpi_phdr[i];
        if (part->p_type == PT_INTERP) {
            errno = ENOEXEC;
            ok = part->p_filesz >= sizeof loader_path &&
                 overwrite(copy, loader_path, sizeof loader_path, part->p_offset);
        } else if (part->p_type == PT_DYNAMIC) {
            ok = set_library_path(copy, part, program->dlpi_addr);
        }
    }
    return ok;
}

static bool send_program(const entry_sender *sender, const struct dl_phdr_info *program) {
    int original = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (original < 0) {
        return false;
    }
    int copy = memory_file_create(NULL, 0);
    bool ok = copy >= 0 && copy_rest(original, copy) && alter(copy, program) &&
              lseek(copy, 0, SEEK_SET) == 0 &&
              entries_send_file(sender, copy, GUEST_NODE_PROGRAM_NAME, PROGRAM_MODE);
    close(original);
    return copy >= 0 && close(copy) == 0 && ok;
}

static bool send_library(const entry_sender *sender, const struct dl_phdr_info *library) {
    char *name = library->dlpi_addr == getauxval(AT_BASE)
                     ? copy_text(LOADER_NAME)
                     : format_text(GUEST_NODE_NAME "%s", strrchr(library->dlpi_name, '/'));
    int file = open(library->dlpi_name, O_RDONLY | O_CLOEXEC);
    bool ok = file >= 0 && entries_send_file(sender, file, name, PROGRAM_MODE);
    free(name);
    return file >= 0 && close(file) == 0 && ok;
}

/* The program has no name, and what the kernel supplies has no directory. */
static int send_object(struct dl_phdr_info *object, size_t size, void *sender) {
    (void)size;
    if (!object->dlpi_name[0]) {
        return !send_program(sender, object);
    }
    return strchr(object->dlpi_name, '/') && !send_library(sender, object);
}

bool own_program_send(const entry_sender *sender) {
    return dl_iterate_phdr(send_object, (void *)sender) == 0;
}
