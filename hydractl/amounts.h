/* Reading the words that the accounting commands share. A bad one prints a usage error. */
#ifndef HYDRACTL_AMOUNTS_H
#define HYDRACTL_AMOUNTS_H

#include "cluster/program/units.h"
#include "hydractl/command.h"

bool read_units(const invocation *invocation, const char *text, int64_t *microunits);

/* It leaves the result alone if the flag is absent. */
bool flag_yes_or_no(const invocation *invocation, const char *name, bool *result);

/* For a message's field, which borrows it. */
char *flag_or_empty(const invocation *invocation, const char *name);

/* Reads "40" or "40%", up to 100. */
bool percent_parse(const char *text, int64_t *percent);

/* As flag_integer(), for such a percentage. */
bool flag_percent(const invocation *invocation, const char *name, int64_t *percent);

#endif
