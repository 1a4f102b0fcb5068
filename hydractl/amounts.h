/* Reading accounting units, percentages and sizes. A bad one prints a usage error. */
#ifndef HYDRACTL_AMOUNTS_H
#define HYDRACTL_AMOUNTS_H

#include "cluster/program/units.h"
#include "hydractl/command.h"

bool read_units(const invocation *invocation, const char *text, int64_t *microunits);

/* Reads "40" or "40%", up to 100. */
bool percent_parse(const char *text, int64_t *percent);

/* As flag_integer(), for such a percentage, and for a size with its unit. */
bool flag_percent(const invocation *invocation, const char *name, int64_t *percent);
bool flag_size(const invocation *invocation, const char *name, int64_t *size_bytes);

#endif
