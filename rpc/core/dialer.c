/* Racing a target's addresses. */
#include "rpc/core/dialer.h"

#include <stdlib.h>
#include <string.h>

#include "rpc/base/status.h"
#include "rpc/base/thread.h"
#include "rpc/core/resolver.h"
#include "rpc/discovery/advertiser.h"

/* An address that has not answered by then gets company, as in RFC 8305. */
#define STAGGER_US (250 * MICROSECONDS_PER_MS)

/* Long enough for a server that has just started to probe for its name and announce it. */
#define MDNS_WAIT_SECONDS 4

#define MOST_ATTEMPTS 64

typedef struct attempt {
    socket_address address;
    uint64_t instance;
    const resolver *source;
    connection *connection; /* while it is under way */
} attempt;

/* What one call of hy_dialer_dial() leads to. */
typedef struct race {
    attempt attempts[MOST_ATTEMPTS];
    size_t attempt_count;
    list connections;
    timer stagger;
    timer mdns_wait;
    hydra_status failures;
    dialer *dialer;
} race;

struct dialer {
    hydra_loop *loop;
    endpoint *endpoint;
    const dialer_events *events;
    void *owner;
    resolver *resolvers[MOST_LISTED_ADDRESSES];
    size_t resolver_count;
    task step;
    bool is_dialling;
    race *race;
    const resolver *winner_source;
    uint64_t winner_instance; /* 0 unless mDNS found it */
};

static void note_failure(race *race, hydra_code code, const char *where, const char *reason) {
    hydra_status *failures = &race->failures;
    /* Any other code comes from a server that was reached, which says more. */
    code =
        failures->code == HYDRA_OK || failures->code == HYDRA_UNAVAILABLE ? code : failures->code;
    hydra_status_set(failures, code, "%s%s%s: %s", failures->message,
                     failures->message[0] ? "; " : "cannot connect to ", where, reason);
}

static void end_race(dialer *dialer) {
    race *race = dialer->race;
    dialer->is_dialling = false;
    if (race) {
        hy_connection_close_all(&race->connections, "the connection is no longer needed");
        hy_timer_stop(dialer->loop, &race->stagger);
        hy_timer_stop(dialer->loop, &race->mdns_wait);
        free(race);
        dialer->race = NULL;
    }
    hy_list_remove(&dialer->step.link);
}

static void on_attempt_ready(connection *connection) {
    race *race = connection->owner;
    dialer *dialer = race->dialer;
    for (attempt *each = race->attempts; each < race->attempts + race->attempt_count; each++) {
        if (each->connection == connection) {
            dialer->winner_source = each->source;
            dialer->winner_instance = each->instance;
        }
    }
    hy_list_remove(&connection->link);
    end_race(dialer);
    dialer->events->connected(dialer->owner, connection);
}

static void on_attempt_closed(connection *connection, const hydra_status *reason) {
    race *race = connection->owner;
    for (attempt *each = race->attempts; each < race->attempts + race->attempt_count; each++) {
        each->connection = each->connection == connection ? NULL : each->connection;
    }
    note_failure(race, reason->code, connection->address, reason->message);
    hy_timer_stop(race->dialer->loop, &race->stagger);
    hy_loop_defer(race->dialer->loop, &race->dialer->step);
}

static const connection_events attempt_events = {on_attempt_ready, on_attempt_closed};

static bool was_tried(const race *race, const attempt *candidate) {
    for (const attempt *each = race->attempts; each < race->attempts + race->attempt_count;
         each++) {
        /* A new instance at an address that has failed deserves another try. */
        bool counts = each->connection || each->instance == candidate->instance;
        if (counts && each->address.size == candidate->address.size &&
            !memcmp(&each->address.any, &candidate->address.any, each->address.size)) {
            return true;
        }
    }
    return false;
}

static attempt *add_untried(dialer *dialer) {
    race *race = dialer->race;
    for (size_t i = 0; i < dialer->resolver_count && race->attempt_count < MOST_ATTEMPTS; i++) {
        const findings *findings = hy_resolver_findings(dialer->resolvers[i]);
        for (size_t j = 0; j < findings->found.count; j++) {
            attempt candidate = {findings->found.addresses[j], findings->instances[j],
                                 dialer->resolvers[i], NULL};
            if (!was_tried(race, &candidate)) {
                race->attempts[race->attempt_count] = candidate;
                return &race->attempts[race->attempt_count++];
            }
        }
    }
    return NULL;
}

static void start_attempt(dialer *dialer, attempt *attempt) {
    race *race = dialer->race;
    hydra_status status;
    connection *connection = hy_connection_dial(dialer->loop, dialer->endpoint, &attempt->address,
                                                hy_resolver_address(attempt->source), &status);
    if (!connection) {
        char where[ADDRESS_TEXT_SIZE];
        hy_socket_address_format(&attempt->address, where);
        note_failure(race, status.code, where, status.message);
        return;
    }
    attempt->connection = connection;
    connection->events = &attempt_events;
    connection->owner = race;
    hy_list_append(&race->connections, &connection->link);
    hy_timer_start(dialer->loop, &race->stagger, hy_now_us() + STAGGER_US);
}

static bool may_find_more(const dialer *dialer) {
    for (size_t i = 0; i < dialer->resolver_count; i++) {
        const resolver *each = dialer->resolvers[i];
        bool is_browsing = hy_resolver_address(each)->kind == ADDRESS_MDNS &&
                           hy_resolver_findings(each)->failure.code == HYDRA_OK;
        if (hy_resolver_is_busy(each) ||
            (is_browsing && hy_timer_is_running(&dialer->race->mdns_wait))) {
            return true;
        }
    }
    return false;
}

static void note_resolver_failure(race *race, const resolver *resolver) {
    const address *named = hy_resolver_address(resolver);
    const findings *findings = hy_resolver_findings(resolver);
    hydra_status where;
    hydra_status_set(&where, HYDRA_OK, "%s%s", named->kind == ADDRESS_MDNS ? "mdns:" : "",
                     named->name);
    if (findings->failure.code != HYDRA_OK) {
        note_failure(race, findings->failure.code, where.message, findings->failure.message);
    } else if (findings->found.count == 0) {
        note_failure(race, HYDRA_UNAVAILABLE, where.message,
                     "no server on the local network advertises that name");
    }
}

static void give_up(dialer *dialer) {
    hydra_status status;
    if (dialer->race) {
        for (size_t i = 0; i < dialer->resolver_count; i++) {
            note_resolver_failure(dialer->race, dialer->resolvers[i]);
        }
        status = dialer->race->failures;
    } else {
        hy_status_out_of_memory(&status);
    }
    end_race(dialer);
    dialer->events->failed(dialer->owner, &status);
}

static void step(task *task) {
    dialer *dialer = CONTAINER_OF(task, struct dialer, step);
    race *race = dialer->race;
    for (attempt *next;
         race && !hy_timer_is_running(&race->stagger) && (next = add_untried(dialer));) {
        start_attempt(dialer, next);
    }
    if (!race || (hy_list_is_empty(&race->connections) && !may_find_more(dialer))) {
        give_up(dialer);
    }
}

static void on_stagger(timer *stagger) {
    step(&CONTAINER_OF(stagger, race, stagger)->dialer->step);
}

static void on_mdns_wait(timer *mdns_wait) {
    step(&CONTAINER_OF(mdns_wait, race, mdns_wait)->dialer->step);
}

static bool winner_has_moved(const dialer *dialer) {
    const findings *findings = hy_resolver_findings(dialer->winner_source);
    for (size_t i = 0; i < findings->found.count; i++) {
        if (findings->instances[i] == dialer->winner_instance) {
            return false;
        }
    }
    return findings->found.count > 0;
}

static void on_resolver_changed(void *dialer_pointer) {
    dialer *dialer = dialer_pointer;
    if (dialer->is_dialling) {
        step(&dialer->step);
    } else if (dialer->winner_instance != 0 && winner_has_moved(dialer)) {
        dialer->winner_instance = 0;
        dialer->events->moved(dialer->owner);
    }
}

void hy_dialer_dial(dialer *dialer) {
    if (dialer->is_dialling) {
        return;
    }
    dialer->is_dialling = true;
    dialer->winner_instance = 0;
    hy_loop_defer(dialer->loop, &dialer->step);
    race *race = dialer->race = calloc(1, sizeof *race);
    if (!race) {
        return;
    }
    race->dialer = dialer;
    race->stagger.expired = on_stagger;
    race->mdns_wait.expired = on_mdns_wait;
    hy_list_init(&race->connections);
    hy_timer_start(dialer->loop, &race->mdns_wait,
                   hy_now_us() + MDNS_WAIT_SECONDS * 1000 * MICROSECONDS_PER_MS);
    for (size_t i = 0; i < dialer->resolver_count; i++) {
        hy_resolver_refresh(dialer->resolvers[i]);
    }
}

static bool add_resolver(dialer *dialer, const address *address, hydra_status *status) {
    if (address->kind == ADDRESS_MDNS && !hy_discovery_check_name(address->name, status)) {
        return false;
    }
    if (address->kind == ADDRESS_TCP && address->port == 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "bad address \"%s:0\": no server has port 0", address->name);
    }
    if (!hy_endpoint_prepare_for(dialer->endpoint, address->scheme, status)) {
        return false;
    }
    resolver *added = hy_resolver_create(dialer->loop, address, on_resolver_changed, dialer);
    dialer->resolvers[dialer->resolver_count++] = added;
    return added || hy_status_out_of_memory(status);
}

dialer *hy_dialer_create(const char *target, hydra_loop *loop, endpoint *endpoint,
                         const dialer_events *events, void *owner, hydra_status *status) {
    dialer *dialer = malloc(sizeof *dialer);
    if (!dialer) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    *dialer = (struct dialer){.loop = loop, .endpoint = endpoint, .events = events, .owner = owner};
    hy_task_init(&dialer->step, step);
    size_t count;
    address *addresses = hy_address_parse_list(target, &count, status);
    bool is_ready = addresses != NULL;
    for (size_t i = 0; is_ready && i < count; i++) {
        is_ready = add_resolver(dialer, &addresses[i], status);
    }
    free(addresses);
    if (!is_ready) {
        hy_dialer_destroy(dialer);
        return NULL;
    }
    return dialer;
}

void hy_dialer_destroy(dialer *dialer) {
    if (dialer) {
        end_race(dialer);
        for (size_t i = 0; i < dialer->resolver_count; i++) {
            hy_resolver_destroy(dialer->resolvers[i]);
        }
        free(dialer);
    }
}
