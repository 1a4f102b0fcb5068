/* What the manager keeps in memory about people, and what the files in this directory share. */
#ifndef HYDRA_MANAGER_PEOPLE_PEOPLE_H
#define HYDRA_MANAGER_PEOPLE_PEOPLE_H

#include "manager/manager.h"
#include "manager/people/passwords.h"
#include "manager/people/throttle.h"

typedef struct people {
    password_hasher *hasher;
    throttle *guesses_by_name;
    throttle *guesses_by_address;
    LIST_HEAD(, login_link) links; /* newest first */
    struct event *expiry_timer;
    int64_t last_unnamed_user; /* the number in the last name that was made up */
} people;

bool people_start(manager *manager, hydra_status *status);

/* Stop before the store does, and let the loop run once more before freeing. */
void people_stop(manager *manager);
void people_free(manager *manager);

/* Fails if the name is taken, in any case, or there are too many to add one. */
bool people_check_new(manager *manager, population population, const char *name,
                      hydra_status *status);

/* The user who gets a new token: `wanted` if that suits the role, or a new one if it is empty. */
bool people_name_bearer(manager *manager, Hydra__V1__Role role, const char *wanted,
                        char name[HYDRA_NODE_NAME_SIZE], hydra_status *status);

/* Closes the connections of the sessions that have expired or were ended, and forgets those. */
void people_sweep_sessions(manager *manager);

/* Closes all the user's connections. */
void people_cut_off(manager *manager, int64_t user, const char *reason);

#endif
