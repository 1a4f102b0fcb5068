/* Serves grpc.testing.TestService on loopback, over gRPC and the framed protocol. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/interop/service.h"

#define USAGE "Usage: server --port=N [--certificate=FILE --key=FILE] [--slow_input_timeout_ms=N]\n"
#define BLOCKING_THREADS 1024
#define GRACE_MS 1000
#define ADDRESS_SIZE 64

typedef struct settings {
    const char *port;
    hydra_tls_options tls;
    hydra_limits limits;
} settings;

static hydra_server *server;

static bool parse_flags(int argc, char **argv, settings *settings) {
    static const struct option flags[] = {
        {"port", required_argument, NULL, 'p'},
        {"certificate", required_argument, NULL, 'c'},
        {"key", required_argument, NULL, 'k'},
        {"slow_input_timeout_ms", required_argument, NULL, 's'},
        {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        switch (flag) {
        case 'p':
            settings->port = optarg;
            break;
        case 'c':
            settings->tls.certificate_file = optarg;
            break;
        case 'k':
            settings->tls.key_file = optarg;
            break;
        case 's':
            settings->limits.slow_input_timeout_ms = strtoll(optarg, NULL, 10);
            break;
        default:
            return false;
        }
    }
    return settings->port && optind == argc;
}

static hydra_server *create_server(const settings *settings, hydra_status *status) {
    char address[ADDRESS_SIZE];
    snprintf(address, sizeof address, "127.0.0.1:%s", settings->port);
    hydra_server_options options = {
        .listen = address, .limits = &settings->limits, .blocking_threads = BLOCKING_THREADS};
    if ((settings->tls.certificate_file || settings->tls.key_file) &&
        !(options.tls = hydra_tls_create(&settings->tls, status))) {
        return NULL;
    }
    hydra_server *created = hydra_server_create(&options, status);
    hydra_tls_destroy(options.tls);
    return created;
}

static void on_signal(int number) {
    (void)number;
    hydra_server_shutdown(server, GRACE_MS); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

int main(int argc, char **argv) {
    settings settings = {0};
    if (!parse_flags(argc, argv, &settings)) {
        fputs(USAGE, stderr);
        return 2;
    }
    hydra_status status;
    if (!(server = create_server(&settings, &status))) {
        fprintf(stderr, "%s\n", status.message);
        return 1;
    }
    test_service_serve(server);
    signal(SIGTERM, on_signal);
    fprintf(stderr, "listening on %s\n", hydra_server_address(server));
    hydra_code result = hydra_server_run(server);
    signal(SIGTERM, SIG_IGN);
    hydra_server_destroy(server);
    return result == HYDRA_OK ? 0 : 1;
}
