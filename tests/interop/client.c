/* Runs one of gRPC's interop cases against a target of either protocol. */
#include <getopt.h>
#include <stdio.h>

#include "tests/interop/cases.h"

#define USAGE "Usage: client [--authority=FILE] [--no_probe] TARGET CASE\n"

static hydra_channel *open_channel(const char *target, const char *authority,
                                   hydra_status *status) {
    hydra_channel_options options = {0};
    if (authority && !(options.tls = hydra_tls_create(
                           &(hydra_tls_options){.authority_file = authority}, status))) {
        return NULL;
    }
    hydra_channel *channel = hydra_channel_open(target, &options, status);
    hydra_tls_destroy(options.tls);
    return channel;
}

int main(int argc, char **argv) {
    static const struct option flags[] = {
        {"authority", required_argument, NULL, 'a'},
        {"no_probe", no_argument, NULL, 'n'},
        {0},
    };
    const char *authority = NULL;
    bool probes = true;
    int flag;
    while ((flag = getopt_long(argc, argv, "", flags, NULL)) == 'a' || flag == 'n') {
        authority = flag == 'a' ? optarg : authority;
        probes = probes && flag != 'n';
    }
    if (flag != -1 || argc - optind != 2) {
        fputs(USAGE, stderr);
        return 2;
    }
    hydra_status status;
    hydra_channel *channel = open_channel(argv[optind], authority, &status);
    if (!channel) {
        fprintf(stderr, "%s\n", status.message);
        return 1;
    }
    bool exists = run_case(argv[optind + 1], channel, probes);
    hydra_channel_destroy(channel);
    if (!exists) {
        fprintf(stderr, "there is no case \"%s\"\n", argv[optind + 1]);
    }
    return exists ? 0 : 2;
}
