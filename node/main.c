/* hydra-node: offers this machine's CPUs to a cluster. It is also each slot's supervisor. */
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "cluster/connect.h"
#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "node/helper.h"
#include "node/node.h"
#include "node/probes.h"
#include "node/supervisor.h"

static const char help[] =
    "Usage: hydra-node [--token-file FILE] [--manager ADDRESS] [--name NAME] [--cpus COUNT]\n"
    "\n"
    "Offers this machine to a Hydra cluster, in the foreground. It opens no port.\n"
    "Its state is in $HYDRA_HOME/nodes/NAME.\n"
    "\n"
    "  --token-file FILE  from \"hydractl token\"; needed only the first time (or HYDRA_TOKEN)\n"
    "  --manager ADDRESS  instead of mDNS and the token's addresses (or HYDRA_MANAGER)\n"
    "  --name NAME        [the host name, up to its first dot]\n"
    "  --cpus COUNT       tasks to run at once [the CPUs that it may use]\n"
    "  --help             show this help\n"
    "  --version          show the version\n"
    "\n"
    "Example:\n"
    "  hydra-node --token-file node.token\n";

static _Noreturn void exit_with_usage_error(const char *message) {
    if (message) {
        fprintf(stderr, "hydra-node: %s\n", message);
    }
    fputs("See \"hydra-node --help\".\n", stderr);
    exit(EXIT_WRONG_USAGE);
}

static int parse_cpus(const char *text) {
    char *end;
    long cpus = strtol(text, &end, 10);
    if (end == text || *end || cpus < 0 || cpus > NODE_MAX_CPUS) {
        exit_with_usage_error("--cpus needs a whole number from 0 to 4096");
    }
    return (int)cpus;
}

static void parse_flags(int argc, char **argv, node_options *options) {
    static const struct option flags[] = {
        {"token-file", required_argument, NULL, 't'},
        {"manager", required_argument, NULL, 'm'},
        {"name", required_argument, NULL, 'n'},
        {"cpus", required_argument, NULL, 'c'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        switch (flag) {
        case 't':
            options->token_file = optarg;
            break;
        case 'm':
            options->manager = optarg;
            break;
        case 'n':
            options->name = optarg;
            break;
        case 'c':
            options->cpus = parse_cpus(optarg);
            break;
        case 'h':
            fputs(help, stdout);
            exit(EXIT_SUCCESS);
        case 'v':
            puts("hydra-node " HYDRA_VERSION);
            exit(EXIT_SUCCESS);
        default:
            exit_with_usage_error(NULL);
        }
    }
    if (optind < argc) {
        exit_with_usage_error("it takes only flags; a token goes in a file, for --token-file");
    }
}

/* Tasks inherit the environment, and /proc shows the original even after unsetenv(). */
static char *take_token_from_environment(void) {
    char *value = getenv("HYDRA_TOKEN");
    char *token = value && value[0] ? copy_text(value) : NULL;
    if (value) {
        explicit_bzero(value, strlen(value));
        unsetenv("HYDRA_TOKEN");
    }
    return token;
}

int main(int argc, char **argv) {
    if (argc == 2 && !strcmp(argv[0], SUPERVISOR_NAME)) {
        return supervisor_run(argv[1]);
    }
    if (argc > 1 && !strcmp(argv[1], HELPER_FLAG)) {
        return helper_main(argc - 2, argv + 2);
    }
    struct utsname machine = {0};
    uname(&machine);
    machine.nodename[strcspn(machine.nodename, ".")] = '\0';
    node_options options = {.output_quota_bytes = DEFAULT_OUTPUT_QUOTA_BYTES,
                            .name = machine.nodename,
                            .cpus = probe_usable_cpus()};
    parse_flags(argc, argv, &options);
    hydra_status status;
    if (!hy_name_check(options.name, &status)) {
        hydra_status_set(&status, status.code, "--name: %s", status.message);
        exit_with_usage_error(status.message);
    }
    options.manager = hy_current_address(options.manager);
    options.token = take_token_from_environment();

    daemon_prepare_process();
    if (setenv("HYDRA_NODE", options.name, true) != 0) {
        out_of_memory();
    }
    bool ok = node_run(&options);
    hy_secret_free(options.token);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
