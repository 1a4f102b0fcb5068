/* hydra-manager: keeps a cluster's members and jobs, and places its tasks. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "manager/manager.h"

#define DEFAULT_LISTEN ":7400"
#define DEFAULT_HTTP ":7401"

static const char help[] =
    "Usage: hydra-manager [--listen ADDRESS] [--http ADDRESS] [--no-advertise]\n"
    "\n"
    "Runs a Hydra cluster's manager in the foreground. Its state is in $HYDRA_HOME/manager.\n"
    "\n"
    "  --listen ADDRESS  HOST:PORT, [V6]:PORT, or :PORT for every interface [" DEFAULT_LISTEN "]\n"
    "  --http ADDRESS    the same for HTTPS and JSON, or off [" DEFAULT_HTTP
    "; with --listen, off]\n"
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

static void check_address(const char *address, const char *flag, const char *example) {
    if (address && !address[0]) {
        fprintf(stderr, "hydra-manager: %s needs an address, such as %s\n", flag, example);
        exit_with_usage_error();
    }
}

/* Whoever has chosen where the manager listens must not find it on every interface as well. */
static void settle_addresses(manager_options *options) {
    check_address(options->listen, "--listen", DEFAULT_LISTEN);
    check_address(options->http, "--http", DEFAULT_HTTP);
    if (!options->listen) {
        options->listen = DEFAULT_LISTEN;
        options->http = options->http ? options->http : DEFAULT_HTTP;
    }
    if (options->http && !strcmp(options->http, "off")) {
        options->http = NULL;
    }
}

static manager_options parse_flags(int argc, char **argv) {
    static const struct option flags[] = {
        {"listen", required_argument, NULL, 'l'}, {"http", required_argument, NULL, 'H'},
        {"no-advertise", no_argument, NULL, 'n'}, {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},      {0},
    };
    manager_options options = {.advertise = true};
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'l':
            options.listen = optarg;
            break;
        case 'H':
            options.http = optarg;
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
    settle_addresses(&options);
    return options;
}

int main(int argc, char **argv) {
    manager_options options = parse_flags(argc, argv);
    daemon_prepare_process();
    umask(S_IRWXG | S_IRWXO);
    daemon_raise_descriptor_limit();
    return manager_run(&options) ? EXIT_SUCCESS : EXIT_FAILURE;
}
