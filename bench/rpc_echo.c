/*
 * Hydra's benchmark, through generated stubs with default options. Without flags it counts unary
 * calls per second over one loopback connection, with one thread a side:
 *
 *     rpc_echo server PORT
 *     rpc_echo client PORT BYTES DEPTH SECONDS
 */
#include "bench/rpc_echo.h"

#include <stdio.h>

static hydra_tls *load_tls(const arguments *arguments, hydra_status *status) {
    hydra_tls_options server = {.certificate_file = arguments->tls_file,
                                .key_file = arguments->tls_file};
    hydra_tls_options client = {.authority_file = arguments->tls_file};
    return hydra_tls_create(arguments->is_server ? &server : &client, status);
}

static bool run(const arguments *arguments, hydra_status *status) {
    hydra_tls *tls = arguments->tls_file ? load_tls(arguments, status) : NULL;
    if (arguments->tls_file && !tls) {
        return false;
    }
    hydra_loop *loop = hydra_loop_create(status);
    bool succeeded = loop && (arguments->is_server ? serve : measure)(arguments, loop, tls, status);
    hydra_loop_destroy(loop);
    hydra_tls_destroy(tls);
    return succeeded;
}

int main(int argc, char **argv) {
    arguments arguments = read_arguments(argc, argv, EVERY_FLAG);
    hydra_status status;
    if (!run(&arguments, &status)) {
        fprintf(stderr, "%s: %s\n", argv[0], status.message);
        return 1;
    }
    return 0;
}
