/* The part of a command line that says what to run on the nodes. */
#include "hydractl/process_flags.h"

#include <string.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydractl/report.h"

/* The NAME=VALUE pair in this process's own environment, or NULL. */
static const char *find_variable(const char *name) {
    size_t length = strlen(name);
    for (char **pair = environ; *pair; pair++) {
        if (!strncmp(*pair, name, length) && (*pair)[length] == '=') {
            return *pair;
        }
    }
    return NULL;
}

static bool add_environment(const invocation *invocation, Hydra__V1__Process *process,
                            hydra_status *status) {
    int position = 0;
    for (const char *value; (value = flag_next(invocation, "env", &position));) {
        const char *pair = strchr(value, '=') ? value : find_variable(value);
        if (!pair) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "--env %s: it is not set here, so give NAME=VALUE", value);
        }
        process->environment[process->n_environment++] = text_as_bytes(pair);
    }
    return true;
}

static bool add_arguments(const invocation *invocation, Hydra__V1__Process *process,
                          hydra_status *status) {
    const char *script = flag_value(invocation, "shell");
    if (script && invocation->argument_count > 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "give --shell its whole text as one quoted word, with no command "
                                "after it");
    }
    if (script && script[strspn(script, " \t\n")]) {
        process->arguments[process->n_arguments++] = text_as_bytes(script);
    }
    for (int i = 0; i < invocation->argument_count; i++) {
        process->arguments[process->n_arguments++] = text_as_bytes(invocation->arguments[i]);
    }
    return true;
}

Hydra__V1__Process *process_from_flags(const invocation *invocation) {
    Hydra__V1__Process process = HYDRA__V1__PROCESS__INIT;
    process.arguments = allocate((size_t)invocation->argument_count + 1, sizeof *process.arguments);
    process.environment = allocate((size_t)invocation->setting_count, sizeof *process.environment);
    /* This keeps $PWD's links, which are likelier than their targets to be the same on a node. */
    char *directory = get_current_dir_name();
    process.directory = text_as_bytes(directory && directory[0] == '/' ? directory : "");

    hydra_status status;
    Hydra__V1__Process *copy = NULL;
    if (add_arguments(invocation, &process, &status) &&
        add_environment(invocation, &process, &status) && process_check(&process, &status)) {
        copy = copy_message(&process.base);
    } else {
        report_usage(invocation, "%s", status.message);
    }
    free(directory);
    free(process.environment);
    free(process.arguments);
    return copy;
}
