/* hydra-manager: keeps a cluster's members and jobs, and places its tasks. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "manager/manager.h"

#define DEFAULT_LISTEN ":7400"

static const char help[] =
    "Usage: hydra-manager [--listen ADDRESS] [--no-advertise]\n"
    "\n"
    "Runs a Hydra cluster's manager in the foreground. Its state is in $HYDRA_HOME/manager.\n"
    "\n"
    "  --listen ADDRESS  HOST:PORT, [V6]:PORT, or :PORT for every interface [" DEFAULT_LISTEN "]\n"
    "  --no-advertise    do not announce the manager by mDNS; on loopback it never does\n"
    "  --help            show this help\n"
    "  --version         show the version\n"
    "\n"
    "Example:\n"
    "  hydra-manager &\n"
    "  hydractl token > node.token\n";

static _Noreturn void exit_with_usage_error(void) {
    fputs("See \"hydra-manager --help\".\n", stderr);
    exit(EXIT_WRONG_USAGE);
}

static manager_options parse_flags(int argc, char **argv) {
    static const struct option flags[] = {
        {"listen", required_argument, NULL, 'l'},
        {"no-advertise", no_argument, NULL, 'n'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    manager_options options = {.listen = DEFAULT_LISTEN, .advertise = true};
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'l':
            options.listen = optarg;
            break;
        case 'n':
            options.advertise = false;
            break;
        case 'h':
            fputs(help, stdout);
            exit(EXIT_SUCCESS);
        case 'v':
            puts("hydra-manager " HYDRA_VERSION);
            exit(EXIT_SUCCESS);
        default:
            exit_with_usage_error();
        }
    }
    if (optind < argc) {
        fprintf(stderr, "hydra-manager: unexpected argument \"%s\"\n", argv[optind]);
        exit_with_usage_error();
    }
    if (!options.listen[0]) {
        fputs("hydra-manager: --listen needs an address, such as " DEFAULT_LISTEN "\n", stderr);
        exit_with_usage_error();
    }
    return options;
}

int main(int argc, char **argv) {
    manager_options options = parse_flags(argc, argv);
    daemon_prepare_process();
    umask(S_IRWXG | S_IRWXO);
    daemon_raise_descriptor_limit();
    return manager_run(&options) ? EXIT_SUCCESS : EXIT_FAILURE;
}
