/* The two halves of rpc_echo. Each returns false with a status if it fails. `tls` may be NULL. */
#ifndef HYDRA_BENCH_RPC_ECHO_H
#define HYDRA_BENCH_RPC_ECHO_H

#include "bench/echo.hydra.h"
#include "bench/harness.h"

/* Serves until the process is ended. */
bool serve(const arguments *arguments, hydra_loop *loop, hydra_tls *tls, hydra_status *status);

/* Loads a server and prints the figures, one a line. */
bool measure(const arguments *arguments, hydra_loop *loop, hydra_tls *tls, hydra_status *status);

#endif
