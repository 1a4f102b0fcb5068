/* The list of commands. Each is defined beside the code that runs it. */
#include "hydractl/command.h"

const command *const command_table[] = {
    NULL,
};
