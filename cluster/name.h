/* The names of nodes and credentials. */
#ifndef HYDRA_CLUSTER_NAME_H
#define HYDRA_CLUSTER_NAME_H

#include <hydra/nodeset.h>

/* More would not fit in 64 bits. */
#define NAME_MAX_DIGITS 18

bool hy_name_check(const char *name, hydra_status *status);

/* A name, cut around its last number. With no number, `digit_count` is 0 and all is prefix. */
typedef struct name_parts {
    const char *prefix;
    int prefix_length;
    const char *digits;
    int digit_count;
    const char *suffix;
} name_parts;

name_parts hy_name_split(const char *name);

/* 0 for names that differ only in their last number. */
int hy_name_compare_family(const name_parts *a, const name_parts *b);

/* Keeps each family together, and node2 before node10. */
int hy_name_compare(const char *a, const char *b);

#endif
