/* Checking a password that may be a guess: slowly, alike for every name, and not too often. */
#ifndef HYDRA_MANAGER_PEOPLE_GUESSES_H
#define HYDRA_MANAGER_PEOPLE_GUESSES_H

#include "manager/manager.h"
#include "manager/store/people.h"

/* The one answer to every failed login. Returns false. */
bool refuse_login(hydra_status *status);

/* It runs once, and perhaps at once. Unless `status` is HYDRA_OK, `hash` is NULL and `user` 0. */
typedef void guess_callback(int64_t user, const password_hash *hash, const hydra_status *status,
                            void *context);

/* A wrong guess is HYDRA_UNAUTHENTICATED. `call` must last until `done` runs. */
void guess_check(manager *manager, const hydra_call *call, const char *name, const char *password,
                 guess_callback *done, void *context);

#define NETWORK_SIZE 64

/* Who counts as one guesser: a peer's address without its port, and for IPv6 its /64. */
void network_of(const char *address, char network[NETWORK_SIZE]);

#endif
