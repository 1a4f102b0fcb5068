/* Hashing passwords with scrypt, one at a time and off the event loop. */
#ifndef HYDRA_MANAGER_PEOPLE_PASSWORDS_H
#define HYDRA_MANAGER_PEOPLE_PASSWORDS_H

#include "manager/store/people.h"

#define PASSWORD_MIN_BYTES 8
#define PASSWORD_MAX_BYTES 1024
#define MOST_WAITING_PASSWORDS 32

typedef struct password_hasher password_hasher;

password_hasher *hasher_create(hydra_loop *loop);

/* Fails what waits, and all that comes later. Let the loop run once more before destroying it. */
void hasher_stop(password_hasher *hasher);
void hasher_destroy(password_hasher *hasher);

bool password_check_new(const char *password, hydra_status *status);

/* It runs once, on the loop, and perhaps at once. `hash` is borrowed, and NULL after a failure. */
typedef void hash_callback(const password_hash *hash, const hydra_status *status, void *context);

/*
 * With the salt and cost of `model`, or for NULL with a new salt and today's cost. A full queue is
 * HYDRA_RESOURCE_EXHAUSTED.
 */
void hasher_submit(password_hasher *hasher, const char *password, const password_hash *model,
                   hash_callback *done, void *context);

/* Takes the same time wherever the two differ. */
bool password_hash_equal(const password_hash *a, const password_hash *b);

#endif
