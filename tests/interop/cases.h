/* The client's side of the cases in gRPC's interop descriptions. */
#ifndef HYDRA_TESTS_INTEROP_CASES_H
#define HYDRA_TESTS_INTEROP_CASES_H

#include <hydra/channel.h>

/*
 * Returns false if there is no such case, and exits with status 1 if it fails. Without `probes`,
 * the server is not asked to refuse an uncompressed request, for one that cannot tell.
 */
bool run_case(const char *name, hydra_channel *channel, bool probes);

#endif
