/* A job's requirements, held against what a node reports. */
#ifndef HYDRA_MANAGER_SCHEDULER_REQUIREMENTS_H
#define HYDRA_MANAGER_SCHEDULER_REQUIREMENTS_H

#include <hydra/nodeset.h>

#include "hydra/v1/report.pb-c.h"
#include "hydra/v1/requirements.pb-c.h"
#include "manager/scheduler/resources.h"

#define MOST_WORDS 64
#define WORD_MAX_BYTES 128

/* Wherever `requirements` is taken, NULL asks for nothing. */
bool requirements_check(const Hydra__V1__Requirements *requirements, hydra_status *status);
demand demand_of(const Hydra__V1__Requirements *requirements);

/* `name` says what they are, in the plural. */
bool words_check(const char *name, char *const *words, size_t count, hydra_status *status);

/* For hydra_nodeset_destroy(), or NULL if the pattern is malformed or names too many. */
hydra_nodeset *node_set_parse(const char *pattern, hydra_status *status);
bool node_set_check(const char *pattern, hydra_status *status);

/* It knows that amd64 is x86_64, and the like. */
bool architectures_are_same(const char *first, const char *second);

/* NULL if the node cannot run such guests. */
const Hydra__V1__Emulator *report_find_emulator(const Hydra__V1__Report *report,
                                                const char *architecture);

/* All the machine's memory, disk and devices, and no CPU. Nothing is free. */
capacity capacity_of(const Hydra__V1__Report *report);

/* Each of these says why not in `why`, which may be NULL, in words that follow the node's name. */
bool report_has_system(const Hydra__V1__Report *report, const Hydra__V1__Requirements *requirements,
                       hydra_status *why);
bool report_has_labels(const Hydra__V1__Report *report, char *const *labels, size_t count,
                       hydra_status *why);
bool capacity_could_hold(const capacity *capacity, const demand *demand, hydra_status *why);
bool capacity_has_room(const capacity *capacity, const demand *demand, hydra_status *why);

#endif
