/* Noting which file each call comes from, so that its line can be found after the rank has gone. */
#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "node/ranks/recording/library/library.h"

/* Fortran's and C++'s calls come through a library whose name begins so. */
#define BINDINGS_PREFIX "/libmpich"
#define MOST_FRAMES 12

static bool is_bindings[RECORD_MOST_MODULES];

static int add_if_it_holds(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    uint64_t address = *(const uint64_t *)context;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        uint64_t start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        uint64_t end = start + object->dlpi_phdr[i].p_memsz;
        if (object->dlpi_phdr[i].p_type != PT_LOAD || address < start || address >= end) {
            continue;
        }
        uint32_t slot = journal->head.module_count++;
        record_module *module = &journal->modules[slot];
        *module = (record_module){.start = start, .end = end, .bias = object->dlpi_addr};
        char *path = realpath(object->dlpi_name[0] ? object->dlpi_name : "/proc/self/exe", NULL);
        if (path && strlen(path) < sizeof module->path) {
            memcpy(module->path, path, strlen(path) + 1);
            is_bindings[slot] =
                strncmp(strrchr(path, '/'), BINDINGS_PREFIX, strlen(BINDINGS_PREFIX)) == 0;
        }
        free(path);
        return true;
    }
    return false;
}

/* -1 if it has none. */
static int find_module(uint64_t address) {
    int count = (int)journal->head.module_count;
    for (int i = 0; i < count; i++) {
        if (address >= journal->modules[i].start && address < journal->modules[i].end) {
            return i;
        }
    }
    return count < RECORD_MOST_MODULES && dl_iterate_phdr(add_if_it_holds, &address) ? count : -1;
}

static bool is_in_bindings(uint64_t address) {
    int module = find_module(address);
    return module >= 0 && is_bindings[module];
}

uint64_t site_note(uint64_t return_address) {
    if (!is_in_bindings(return_address)) {
        return return_address;
    }
    void *frames[MOST_FRAMES];
    int count = backtrace(frames, MOST_FRAMES);
    int index = 0;
    while (index < count && (uintptr_t)frames[index] != return_address) {
        index++;
    }
    while (index < count && is_in_bindings((uintptr_t)frames[index])) {
        index++;
    }
    return index < count ? (uintptr_t)frames[index] : return_address;
}
