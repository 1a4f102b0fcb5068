/* Names for source files that are the same on every node. */
#include "node/ranks/source_names.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"

#define UNIT_PREFIX "HYDRA_UNIT="

/* A compiler may or may not have followed the links on the way to the unit. */
static struct {
    char unit[PATH_MAX];
    char real_unit[PATH_MAX];
    char directory[PATH_MAX];
} roots;

static void resolve(const char *name, char resolved[PATH_MAX]) {
    if (!realpath(name, resolved)) {
        resolved[0] = '\0';
    }
}

void source_names_start(const Hydra__V1__Process *process) {
    size_t length = strlen(UNIT_PREFIX);
    for (size_t i = 0; i < process->n_environment; i++) {
        ProtobufCBinaryData pair = process->environment[i];
        if (pair.len >= length && !memcmp(pair.data, UNIT_PREFIX, length)) {
            snprintf(roots.unit, sizeof roots.unit, "%.*s", (int)(pair.len - length),
                     (const char *)pair.data + length);
        }
    }
    resolve(roots.unit, roots.real_unit);
    resolve(".", roots.directory);
}

const char *source_name(const char *whole) {
    const char *all[] = {roots.unit, roots.real_unit, roots.directory};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        size_t length = strlen(all[i]);
        if (length > 0 && !strncmp(whole, all[i], length) && whole[length] == '/') {
            return whole + length + 1;
        }
    }
    return whole;
}
