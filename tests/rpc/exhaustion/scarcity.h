/*
 * Making the library's allocations fail. The linker sends its calls here, so this works under the
 * sanitizers, and leaves the insides of libevent, OpenSSL and the others alone.
 */
#ifndef HYDRA_TESTS_RPC_EXHAUSTION_SCARCITY_H
#define HYDRA_TESTS_RPC_EXHAUSTION_SCARCITY_H

#include <stdbool.h>

/* The allocation with this number, from 0, fails. With `lasts`, so do all after it. */
void scarcity_begin(long number, bool lasts);

/* Returns whether any failed. */
bool scarcity_end(void);

/* How often the library has tried to accept a connection. */
long scarcity_count_accepts(void);

#endif
