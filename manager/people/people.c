/* What the manager keeps in memory about people, and ending what they have open. */
#include "manager/people/people.h"

#include <inttypes.h>
#include <stdio.h>

#include "cluster/name.h"
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/people/links.h"

#define GUESSES_BY_NAME 10
#define NAME_REST_MS (60LL * MS_PER_SECOND)
#define GUESSES_BY_ADDRESS 30
#define ADDRESS_REST_MS (10LL * MS_PER_SECOND)

#define SWEEP_INTERVAL_MS (60LL * MS_PER_SECOND)

#define MOST_USERS 10000
#define MOST_GROUPS 1000
#define MOST_PROJECTS 1000

static void disconnect(manager *manager, const credential *credential, const char *reason) {
    if (manager->server &&
        !hydra_server_disconnect(manager->server, access_label(credential), reason)) {
        out_of_memory();
    }
}

void people_cut_off(manager *manager, int64_t user, const char *reason) {
    credential each = {0};
    while (store_next_credential_of(manager->store, user, each.id, &each, NULL)) {
        disconnect(manager, &each, reason);
    }
}

void people_sweep_sessions(manager *manager) {
    int64_t now_ms = wall_clock_ms();
    credential each = {0};
    while (!manager->stopping &&
           store_next_expired_session(manager->store, now_ms, each.id, &each, NULL)) {
        disconnect(manager, &each, "the session has ended");
        store_forget_session(manager->store, each.id);
    }
}

static void on_sweep_time(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    manager *manager = context;
    people_sweep_sessions(manager);
    timer_start(manager->people->expiry_timer, SWEEP_INTERVAL_MS);
}

bool people_start(manager *manager, hydra_status *status) {
    people *people = manager->people = allocate(1, sizeof *people);
    people->hasher = hasher_create(manager->loop.rpc);
    people->expiry_timer = must(evtimer_new(manager->loop.base, on_sweep_time, manager));
    timer_start(people->expiry_timer, SWEEP_INTERVAL_MS);
    return (people->guesses_by_name = throttle_create(GUESSES_BY_NAME, NAME_REST_MS, status)) &&
           (people->guesses_by_address =
                throttle_create(GUESSES_BY_ADDRESS, ADDRESS_REST_MS, status));
}

void people_stop(manager *manager) {
    if (manager->people) {
        hasher_stop(manager->people->hasher);
    }
}

void people_free(manager *manager) {
    people *people = manager->people;
    if (people) {
        links_free(manager);
        hasher_destroy(people->hasher);
        event_destroy(people->expiry_timer);
        free(people->guesses_by_name);
        free(people->guesses_by_address);
        free(people);
    }
}

static const struct {
    const char *noun;
    int most;
} populations[] = {
    [USERS] = {"user", MOST_USERS},
    [GROUPS] = {"group", MOST_GROUPS},
    [PROJECTS] = {"project", MOST_PROJECTS},
};

bool people_check_new(manager *manager, population population, const char *name,
                      hydra_status *status) {
    const char *noun = populations[population].noun;
    char namesake[HYDRA_NODE_NAME_SIZE];
    if (store_find_namesake(manager->store, population, name, namesake, status)) {
        return hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                                "there is already a %s %s: use that one, or choose a name that "
                                "differs by more than case",
                                noun, namesake);
    }
    int64_t count;
    return status->code == HYDRA_NOT_FOUND &&
           store_count_people(manager->store, population, &count, status) &&
           (count < populations[population].most ||
            hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                             "the cluster has its limit of %d %ss: use one of those",
                             populations[population].most, noun));
}

static bool check_role(const user_record *user, Hydra__V1__Role role, hydra_status *status) {
    bool is_wanted = role == HYDRA__V1__ROLE__ROLE_ADMINISTRATOR;
    if (user->is_disabled) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "%s is disabled: first run \"hydractl user set %s --enable\"",
                                user->name, user->name);
    }
    return user->is_administrator == is_wanted ||
           hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                            "%s is %s administrator, and a token has its user's rights: ask for "
                            "the other role, or use another name",
                            user->name, user->is_administrator ? "an" : "not an");
}

bool people_name_bearer(manager *manager, Hydra__V1__Role role, const char *wanted,
                        char name[HYDRA_NODE_NAME_SIZE], hydra_status *status) {
    user_record user;
    if (!wanted[0]) {
        char namesake[HYDRA_NODE_NAME_SIZE];
        do {
            snprintf(name, HYDRA_NODE_NAME_SIZE, "user%" PRId64,
                     ++manager->people->last_unnamed_user);
        } while (store_find_namesake(manager->store, USERS, name, namesake, status));
    } else if (!hy_name_check(wanted, status)) {
        return false;
    } else {
        snprintf(name, HYDRA_NODE_NAME_SIZE, "%s", wanted);
        if (store_find_user(manager->store, name, &user, status)) {
            return check_role(&user, role, status);
        }
    }
    return status->code == HYDRA_NOT_FOUND && people_check_new(manager, USERS, name, status);
}
