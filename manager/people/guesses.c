/* Checking a password that may be a guess. */
#include "manager/people/guesses.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/name.h"
#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/people/people.h"

#define IPV6_PREFIX_BYTES 8

typedef struct guess {
    manager *manager;
    char name[HYDRA_NODE_NAME_SIZE];
    char network[NETWORK_SIZE];
    guess_callback *done;
    void *context;
} guess;

bool refuse_login(hydra_status *status) {
    return hydra_status_set(
        status, HYDRA_UNAUTHENTICATED,
        "the login failed: check the name and password; a login link works only once");
}

void network_of(const char *address, char network[NETWORK_SIZE]) {
    bool is_ipv6 = address[0] == '[';
    snprintf(network, NETWORK_SIZE, "%.*s", (int)strcspn(address + is_ipv6, is_ipv6 ? "%]" : ":"),
             address + is_ipv6);
    struct in6_addr host;
    if (inet_pton(AF_INET6, network, &host) == 1 && !IN6_IS_ADDR_V4MAPPED(&host)) {
        memset(host.s6_addr + IPV6_PREFIX_BYTES, 0, sizeof host - IPV6_PREFIX_BYTES);
        inet_ntop(AF_INET6, &host, network, NETWORK_SIZE);
    }
}

/* A turn is taken before the hashing, so that guesses which are sent together count too. */
static bool take_turn(const guess *guess, hydra_status *status) {
    people *people = guess->manager->people;
    int64_t now_ms = monotonic_ms();
    int64_t name_ms = throttle_wait_ms(people->guesses_by_name, guess->name, now_ms);
    int64_t address_ms = throttle_wait_ms(people->guesses_by_address, guess->network, now_ms);
    int64_t wait_ms = name_ms > address_ms ? name_ms : address_ms;
    if (wait_ms > 0) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                "there have been too many wrong passwords: try again in %" PRId64
                                " s",
                                wait_ms / MS_PER_SECOND + 1);
    }
    throttle_take(people->guesses_by_name, guess->name, now_ms);
    throttle_take(people->guesses_by_address, guess->network, now_ms);
    return true;
}

static bool find_password(const guess *guess, user_record *user, password_hash *hash) {
    store *store = guess->manager->store;
    return store_find_user(store, guess->name, user, NULL) && !user->is_disabled &&
           store_get_password(store, user->id, hash, NULL);
}

static void on_hashed(const password_hash *hash, const hydra_status *hashed, void *context) {
    guess *guess = context;
    hydra_status status = *hashed;
    user_record user = {0};
    password_hash stored;
    if (hash && !(find_password(guess, &user, &stored) && password_hash_equal(hash, &stored))) {
        /* A name that is no user's may be a password, typed in the wrong place. */
        log_warning("a login as %s from %s failed", user.id ? user.name : "an unknown user",
                    guess->network);
        refuse_login(&status);
    } else {
        throttle_give_back(guess->manager->people->guesses_by_name, guess->name);
        throttle_give_back(guess->manager->people->guesses_by_address, guess->network);
    }
    bool ok = status.code == HYDRA_OK;
    guess->done(ok ? user.id : 0, ok ? hash : NULL, &status, guess->context);
    free(guess);
}

void guess_check(manager *manager, const hydra_call *call, const char *name, const char *password,
                 guess_callback *done, void *context) {
    guess *guess = allocate(1, sizeof *guess);
    *guess = (struct guess){.manager = manager, .done = done, .context = context};
    snprintf(guess->name, sizeof guess->name, "%s", hy_name_check(name, NULL) ? name : "");
    network_of(hydra_call_peer(call)->address, guess->network);
    hydra_status status;
    if (!take_turn(guess, &status)) {
        done(0, NULL, &status, context);
        free(guess);
        return;
    }
    /* With nothing to compare it to, the password is hashed all the same. */
    user_record user;
    password_hash stored;
    bool is_known = find_password(guess, &user, &stored);
    hasher_submit(manager->people->hasher, strlen(password) > PASSWORD_MAX_BYTES ? "" : password,
                  is_known ? &stored : NULL, on_hashed, guess);
}
