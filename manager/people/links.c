/* The secrets in one-time login links. */
#include "manager/people/links.h"

#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/people/people.h"

#define LIFE_MS (5LL * 60 * MS_PER_SECOND)
#define MOST_LINKS_PER_USER 8

typedef struct login_link {
    LIST_ENTRY(login_link) link;
    digest proof;
    int64_t user;
    int64_t credential;
    int64_t expires_ms;
} login_link;

static void drop(login_link *each) {
    LIST_REMOVE(each, link);
    free(each);
}

/* Drops the links that have expired, and the user's oldest if they have too many. */
static void prune(people *people, int64_t user) {
    int64_t now_ms = wall_clock_ms();
    int count = 0;
    for (login_link *each = LIST_FIRST(&people->links), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (each->expires_ms <= now_ms || (each->user == user && ++count > MOST_LINKS_PER_USER)) {
            drop(each);
        }
    }
}

bool link_create(manager *manager, const hydra_call *call, char secret[LINK_SECRET_SIZE],
                 int64_t *expires_ms, hydra_status *status) {
    uint8_t bytes[SECRET_BYTES];
    digest proof;
    if (!hy_random(bytes, sizeof bytes, status)) {
        return false;
    }
    hy_hex(bytes, sizeof bytes, secret);
    if (!hy_digest(secret, strlen(secret), &proof, status)) {
        return false;
    }
    *expires_ms = wall_clock_ms() + LIFE_MS;
    login_link *made = allocate(1, sizeof *made);
    *made = (login_link){.proof = proof,
                         .user = access_user(call),
                         .credential = access_caller(call),
                         .expires_ms = *expires_ms};
    LIST_INSERT_HEAD(&manager->people->links, made, link);
    prune(manager->people, made->user);
    return true;
}

int64_t link_redeem(manager *manager, const char *secret) {
    digest proof;
    if (!hy_digest(secret, strlen(secret), &proof, NULL)) {
        return 0;
    }
    for (login_link *each = LIST_FIRST(&manager->people->links); each;
         each = LIST_NEXT(each, link)) {
        if (hy_digest_equal(&proof, &each->proof)) {
            int64_t credential = each->expires_ms > wall_clock_ms() ? each->credential : 0;
            drop(each);
            return credential;
        }
    }
    return 0;
}

void links_free(manager *manager) {
    for (login_link *each = LIST_FIRST(&manager->people->links), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        free(each);
    }
}
