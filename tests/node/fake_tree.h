/* Made-up /sys and /proc trees. */
#ifndef HYDRA_TESTS_NODE_FAKE_TREE_H
#define HYDRA_TESTS_NODE_FAKE_TREE_H

#include <math.h>
#include <stdio.h>

#include "tests/cluster/support.h"

/* cmocka's own comparison lets NAN equal anything. */
#define assert_near(value, expected)                                                               \
    do {                                                                                           \
        double found_value = (value);                                                              \
        if (!(fabs(found_value - (expected)) < 1e-6)) {                                            \
            fail_msg("%s is %g, not %g", #value, found_value, (double)(expected));                 \
        }                                                                                          \
    } while (0)

/* Writes a file, and the directories above it. */
static inline void put(const path *root, const char *name, const char *text) {
    path file = path_under(root, name);
    path directory = file;
    *strrchr(directory.text, '/') = '\0';
    assert_true(hy_directory_create(directory.text, NULL));
    FILE *stream = must(fopen(file.text, "we"));
    fputs(text, stream);
    assert_int_equal(fclose(stream), 0);
}

#endif
