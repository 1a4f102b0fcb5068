/* Help, made from the command table. */
#ifndef HYDRACTL_HELP_H
#define HYDRACTL_HELP_H

#include <stdio.h>

#include "hydractl/command.h"

void help_print_overview(FILE *stream);
void help_print_group(FILE *stream, const char *group);
void help_print_command(FILE *stream, const command *command);

#endif
