/* The flags that say where a job's tasks may run, and how to choose among nodes. */
#ifndef HYDRACTL_PLACEMENT_PLACEMENT_FLAGS_H
#define HYDRACTL_PLACEMENT_PLACEMENT_FLAGS_H

#include "hydra/v1/computation.pb-c.h"
#include "hydractl/command.h"

#define PROFILE_NAMES "balanced, power, performance or first-free"
#define PROFILE_CHOICES "balanced|power|performance|first-free"

// clang-format off
#define WEIGHT_FLAG                                                                                \
    {"weight", 0, "NAME=N", "weigh a parameter from 1 to 5, as in load=5; it can repeat"}

#define REQUIREMENT_FLAGS                                                                          \
    {"cpus", 0, "N", "the CPUs that each task takes (1)"},                                         \
    {"mem", 0, "SIZE", "the memory that each task gets and may use, as in 4G"},                    \
    {"gpus", 0, "N", "the GPUs that each task has to itself"},                                     \
    {"device", 0, "KIND", "an OpenCL device for each task: cpu, gpu or any"},                      \
    {"disk", 0, "SIZE", "the free disk space that each task needs"},                               \
    {"arch", 0, "NAME", "only nodes of this architecture, such as x86_64"},                        \
    {"os", 0, "TEXT", "only nodes with this in their system's name"},                              \
    {"label", 0, "WORD", "only nodes with this label; it can repeat"},                             \
    {"nodes", 'w', "SET", "only these nodes, as in node[1-4]; it can repeat"},                     \
    {"exclude", 'x', "SET", "not these nodes; it can repeat"},                                     \
    {"project", 0, "NAME", "the project that it is for (your only one)"},                          \
    {"reservation", 0, "ID", "wait for this reservation of yours, and run in it"}, \
    {"policy", 0, PROFILE_CHOICES, "how to rank the nodes"},                                       \
    WEIGHT_FLAG

#define PLACEMENT_FLAGS                                                                            \
    REQUIREMENT_FLAGS,                                                                             \
    {"overdue", 0, "TIME", "after this long, or auto, also try a task on an idle node"},           \
    {"local-fallback", 0, NULL, "as a last resort, run tasks on this machine"}
// clang-format on

/* These print a usage error if they return false. Free what they fill either way. */
bool placement_from_flags(const invocation *invocation, Hydra__V1__JobSpec *spec);
void placement_free(Hydra__V1__JobSpec *spec);

/* `profile` may be NULL. `*policy` is for hydra_message_free(), and NULL if nothing was given. */
bool policy_from_flags(const invocation *invocation, const char *profile,
                       Hydra__V1__Policy **policy);

/* The flags that give the spec's placement, for free(). */
char *placement_as_flags(const Hydra__V1__JobSpec *spec);

const char *profile_name(Hydra__V1__Policy__Profile profile);
const char *parameter_name(Hydra__V1__Weight__Parameter parameter);

#endif
