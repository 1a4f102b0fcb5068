/* What the commands for users, groups and projects share. */
#ifndef HYDRACTL_PEOPLE_H
#define HYDRACTL_PEOPLE_H

#include "hydractl/table.h"

/* Whether the command is "user add", "group add" or "project add". */
bool is_adding(const invocation *invocation);

/* Prints a usage error and returns false if both flags were given. */
bool flags_exclude(const invocation *invocation, const char *first, const char *second);

/* One cell, with commas between. */
void table_add_names(table *table, char *const *names, size_t count);

#endif
