/* What the cluster's unit tests share. */
#ifndef HYDRA_TESTS_CLUSTER_SUPPORT_H
#define HYDRA_TESTS_CLUSTER_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part)) {                                                                 \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                           \
        }                                                                                          \
    } while (0)

/* A new, empty directory under the one that Bazel gives the test. */
path scratch_directory(void);

path path_under(const path *directory, const char *name);

#endif
