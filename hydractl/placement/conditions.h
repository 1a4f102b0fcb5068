/* A class's conditions, as in "cpus=8-64", "mem=16G-,rank=2" or "arch=x86_64,aarch64". */
#ifndef HYDRACTL_PLACEMENT_CONDITIONS_H
#define HYDRACTL_PLACEMENT_CONDITIONS_H

#include <hydra/status.h>

#include "hydra/v1/placement.pb-c.h"

/* `usual` gives what the text leaves out. For hydra_message_free(), or NULL. */
Hydra__V1__Condition *condition_parse(const char *text, const Hydra__V1__Condition *usual,
                                      hydra_status *status);

/* Those of a class's conditions that are optional, or else the others, for free(). */
char *conditions_as_text(const Hydra__V1__JobClass *job_class, bool optional);

#endif
