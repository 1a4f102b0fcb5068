/* Where other programs can reach a manager that listens on a given address. */
#ifndef HYDRA_MANAGER_ADDRESSES_H
#define HYDRA_MANAGER_ADDRESSES_H

#include "cluster/token.h"

/* Whether only this machine can reach the first address in a `listen` list. */
bool address_is_local(const char *listen);

/* `bound` is from hydra_server_address(). A wildcard becomes loopback. */
void address_for_this_machine(const char *bound, char address[TOKEN_ADDRESSES_SIZE]);

/* A wildcard becomes up to 8 of the machine's present addresses, IPv4 first, with commas between.
 */
void addresses_for_others(const char *bound, char addresses[TOKEN_ADDRESSES_SIZE]);

#endif
