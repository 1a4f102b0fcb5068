/*
 * Sets of node names, written as ClusterShell writes them: "node[01-09,12],gpu[1-7/2]".
 *
 * A name is 1 to 63 letters, digits, '.', '_' and '-', and starts with a letter or digit. Leading
 * zeros count, so node01 and node001 differ. Many threads may read a set that none is changing.
 */
#ifndef HYDRA_NODESET_H
#define HYDRA_NODESET_H

#include <hydra/status.h>

HYDRA_BEGIN_DECLARATIONS

#define HYDRA_NODE_NAME_SIZE 64 /* with the NUL */
#define HYDRA_NODESET_MAX_NAMES 100000

typedef struct hydra_nodeset hydra_nodeset;

/* An empty set, or NULL when out of memory. */
HYDRA_API hydra_nodeset *hydra_nodeset_create(void) HYDRA_MUST_USE;

/* Accepts NULL. */
HYDRA_API void hydra_nodeset_destroy(hydra_nodeset *set);

/*
 * `pattern` is names and ranges, with commas or white space between; it may be empty. A failure,
 * such as HYDRA_INVALID_ARGUMENT for a malformed pattern, leaves the set as it was.
 */
HYDRA_API bool hydra_nodeset_add(hydra_nodeset *set, const char *pattern,
                                 hydra_status *status) HYDRA_MUST_USE;
HYDRA_API bool hydra_nodeset_remove(hydra_nodeset *set, const char *pattern,
                                    hydra_status *status) HYDRA_MUST_USE;

HYDRA_API size_t hydra_nodeset_count(const hydra_nodeset *set);
HYDRA_API bool hydra_nodeset_contains(const hydra_nodeset *set, const char *name);

/* Names are in order, node2 before node10, and live until the set changes. NULL past the end. */
HYDRA_API const char *hydra_nodeset_name(const hydra_nodeset *set, size_t index);

/* The set as a pattern, folded on each name's last number, for free(). NULL when out of memory. */
HYDRA_API char *hydra_nodeset_fold(const hydra_nodeset *set) HYDRA_MUST_USE;

HYDRA_END_DECLARATIONS

#endif
