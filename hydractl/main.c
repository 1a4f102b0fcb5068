/* hydractl: runs work on a Hydra cluster, and calls any Hydra server. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "hydractl/help.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"

static exit_status run(const invocation *invocation) {
    if (flag_given(invocation, "version")) {
        puts("hydractl " HYDRA_VERSION);
        return EXIT_OK;
    }
    bool wants_help = flag_given(invocation, "help");
    if (invocation->group) {
        help_print_group(stdout, invocation->group);
        return EXIT_OK;
    }
    if (!invocation->command) {
        help_print_overview(wants_help ? stdout : stderr);
        return wants_help ? EXIT_OK : EXIT_USAGE;
    }
    if (wants_help) {
        help_print_command(stdout, invocation->command);
        return EXIT_OK;
    }
    const command *command = invocation->command;
    return command->run ? command->run(invocation)
                        : with_manager(invocation, command->run_with_manager);
}

/*
 * A connection must never get the number of a closed standard stream, or results would be written
 * to it. Each stand-in is open the wrong way round, so that using it still fails.
 */
static bool reserve_standard_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0) {
            return false;
        }
    }
    return true;
}

int main(int argc, char **argv) {
    if (!reserve_standard_streams()) {
        return EXIT_FAILED;
    }
    setvbuf(stderr, NULL, _IOLBF, 0);
    invocation invocation;
    hydra_status status;
    exit_status result = invocation_parse(&invocation, command_table, argc, argv, &status)
                             ? run(&invocation)
                             : report_usage(&invocation, "%s", status.message);
    invocation_free(&invocation);
    if ((fflush(stdout) != 0 || ferror(stdout)) && result == EXIT_OK) {
        result = report_failure("cannot write to standard output: %s", strerror(errno));
    }
    return (int)result;
}
