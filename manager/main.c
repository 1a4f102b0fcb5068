/* hydra-manager: keeps a cluster's members and jobs, and places its tasks. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cluster/connect.h"
#include "cluster/program/clock.h"
#include "manager/manager.h"
#include "manager/node_list.h"
#include "manager/restore.h"

#define DEFAULT_LISTEN ":7400"
#define DEFAULT_HTTP ":7401"
#define DEFAULT_REPORT_INTERVAL_MS 10000
#define DEFAULT_MULTICAST_MEGABITS 900
#define MAX_MULTICAST_MEGABITS 100000
#define BYTES_PER_MEGABIT 125000
#define DEFAULT_MULTICAST_PATIENCE_MS 5000
#define MIN_INTERVAL_SECONDS 0.1
#define MAX_INTERVAL_SECONDS 86400

static const char help[] =
    "Usage: hydra-manager [--listen ADDRESS] [--http ADDRESS] [FLAGS]\n"
    "\n"
    "Runs a Hydra cluster's manager in the foreground. Its state is in $HYDRA_HOME/manager.\n"
    "\n"
    "  --listen ADDRESS  HOST:PORT, [V6]:PORT, or :PORT for every interface [" DEFAULT_LISTEN "]\n"
    "  --http ADDRESS    the same for the portal and JSON, or off [" DEFAULT_HTTP
    "; with --listen, off]\n"
    "  --http-certificate FILE, --http-key FILE\n"
    "                    your own certificate for HTTPS, with its chain, and its key\n"
    "  --no-advertise    do not announce the manager by mDNS; on loopback it never does\n"
    "  --node-list FILE  addresses of listening nodes to dial [$HYDRA_HOME/" NODE_LIST_FILE "]\n"
    "  --report-interval SECONDS\n"
    "                    how often each node reports [10]\n"
    "  --node-timeout SECONDS\n"
    "                    the silence after which a node, or a client, counts as gone [20]\n"
    "  --multicast MEGABITS\n"
    "                    the most to multicast in a second, or off [900]\n"
    "  --multicast-patience SECONDS\n"
    "                    how long one node may hold up a multicast to others [5]\n"
    "  --restore FILE    make that state from what \"hydractl backup\" saved, and exit\n"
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

static int32_t parse_interval_ms(const char *text, const char *flag) {
    char *end;
    double seconds = strtod(text, &end);
    if (*end || !(seconds >= MIN_INTERVAL_SECONDS && seconds <= MAX_INTERVAL_SECONDS)) {
        fprintf(stderr, "hydra-manager: %s needs seconds, from %g to %d\n", flag,
                MIN_INTERVAL_SECONDS, MAX_INTERVAL_SECONDS);
        exit_with_usage_error();
    }
    return (int32_t)(seconds * MS_PER_SECOND);
}

static int64_t parse_multicast_rate(const char *text) {
    if (!strcmp(text, "off")) {
        return 0;
    }
    char *end;
    double megabits = strtod(text, &end);
    if (*end || !(megabits >= 1 && megabits <= MAX_MULTICAST_MEGABITS)) {
        fprintf(stderr,
                "hydra-manager: --multicast needs megabits a second, from 1 to %d, or off\n",
                MAX_MULTICAST_MEGABITS);
        exit_with_usage_error();
    }
    return (int64_t)(megabits * BYTES_PER_MEGABIT);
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
    if (!options->http_certificate_file != !options->http_key_file ||
        (options->http_key_file && !options->http)) {
        fputs("hydra-manager: --http-certificate and --http-key need each other, and --http\n",
              stderr);
        exit_with_usage_error();
    }
}

static manager_options parse_flags(int argc, char **argv, const char **backup_file) {
    static const struct option flags[] = {
        {"listen", required_argument, NULL, 'l'},
        {"http", required_argument, NULL, 'H'},
        {"http-certificate", required_argument, NULL, 'C'},
        {"http-key", required_argument, NULL, 'K'},
        {"no-advertise", no_argument, NULL, 'n'},
        {"help", no_argument, NULL, 'h'},
        {"node-list", required_argument, NULL, 'N'},
        {"report-interval", required_argument, NULL, 'R'},
        {"node-timeout", required_argument, NULL, 'T'},
        {"multicast", required_argument, NULL, 'm'},
        {"multicast-patience", required_argument, NULL, 'P'},
        {"restore", required_argument, NULL, 'r'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    manager_options options = {
        .advertise = true,
        .report_interval_ms = DEFAULT_REPORT_INTERVAL_MS,
        .node_timeout_ms = CLUSTER_KEEPALIVE_INTERVAL_MS + CLUSTER_KEEPALIVE_TIMEOUT_MS,
        .multicast_bytes_per_second = DEFAULT_MULTICAST_MEGABITS * BYTES_PER_MEGABIT,
        .multicast_patience_ms = DEFAULT_MULTICAST_PATIENCE_MS,
    };
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'l':
            options.listen = optarg;
            break;
        case 'H':
            options.http = optarg;
            break;
        case 'C':
            options.http_certificate_file = optarg;
            break;
        case 'K':
            options.http_key_file = optarg;
            break;
        case 'n':
            options.advertise = false;
            break;
        case 'N':
            options.node_list = optarg;
            break;
        case 'R':
            options.report_interval_ms = parse_interval_ms(optarg, "--report-interval");
            break;
        case 'T':
            options.node_timeout_ms = parse_interval_ms(optarg, "--node-timeout");
            break;
        case 'm':
            options.multicast_bytes_per_second = parse_multicast_rate(optarg);
            break;
        case 'P':
            options.multicast_patience_ms = parse_interval_ms(optarg, "--multicast-patience");
            break;
        case 'r':
            *backup_file = optarg;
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
    const char *backup_file = NULL;
    manager_options options = parse_flags(argc, argv, &backup_file);
    daemon_prepare_process();
    umask(S_IRWXG | S_IRWXO);
    daemon_raise_descriptor_limit();
    bool ok = backup_file ? restore_run(backup_file) : manager_run(&options);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
