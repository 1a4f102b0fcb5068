/* Racing a target's addresses. */
#include "rpc/core/dialer.h"

#include <stdlib.h>
#include <string.h>

#include "rpc/base/clock.h"
#include "rpc/base/status.h"
#include "rpc/core/backoff.h"
#include "rpc/discovery/advertiser.h"

/* An address that has not answered by then gets company, as in RFC 8305. */
#define STAGGER_US (250 * MICROSECONDS_PER_MS)

/* Long enough for a server that has just started to probe for its name and announce it. */
#define MDNS_WAIT_US (4 * MICROSECONDS_PER_SECOND)

#define FIRST_BACKOFF_US (INT64_C(100) * MICROSECONDS_PER_MS)
#define LONGEST_BACKOFF_US (INT64_C(10000) * MICROSECONDS_PER_MS)

/* The backoff for DIAL_SOON, which does not grow. */
#define SHORT_BACKOFF_US (INT64_C(50) * MICROSECONDS_PER_MS)

#define MOST_ATTEMPTS 64

typedef struct attempt {
    candidate server;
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
    candidate only; /* if it has a source, the one server to dial; the resolvers are borrowed */

    unsigned failure_count; /* since the last connection */
    int64_t backoff_ends_us;
    int64_t short_backoff_ends_us;
    timer pause;
};

static bool is_same_address(const socket_address *a, const socket_address *b) {
    return a->size == b->size && !memcmp(&a->any, &b->any, a->size);
}

bool hy_is_same_server(const candidate *a, const candidate *b) {
    return a->instance == b->instance &&
           (a->instance != 0 || is_same_address(&a->address, &b->address));
}

bool hy_dialer_candidate(const dialer *dialer, size_t index, candidate *found) {
    for (size_t i = 0; i < dialer->resolver_count; i++) {
        const findings *findings = hy_resolver_findings(dialer->resolvers[i]);
        if (index < findings->found.count) {
            *found = (candidate){findings->found.addresses[index], findings->instances[index],
                                 dialer->resolvers[i]};
            return true;
        }
        index -= findings->found.count;
    }
    return false;
}

bool hy_dialer_lists(const dialer *dialer, const candidate *server) {
    candidate each;
    for (size_t i = 0; hy_dialer_candidate(dialer, i, &each); i++) {
        if (hy_is_same_server(&each, server)) {
            return true;
        }
    }
    return false;
}

static size_t own_resolver_count(const dialer *dialer) {
    return dialer->only.source ? 0 : dialer->resolver_count;
}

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

void hy_dialer_stop(dialer *dialer) {
    end_race(dialer);
    hy_timer_stop(dialer->loop, &dialer->pause);
    dialer->failure_count = 0;
    dialer->backoff_ends_us = dialer->short_backoff_ends_us = 0;
}

void hy_dialer_back_off(dialer *dialer) {
    int64_t now_us = hy_now_us();
    dialer->backoff_ends_us =
        now_us + hy_backoff_us(FIRST_BACKOFF_US, LONGEST_BACKOFF_US, dialer->failure_count++);
    dialer->short_backoff_ends_us = now_us + hy_backoff_us(SHORT_BACKOFF_US, SHORT_BACKOFF_US, 0);
}

static void on_attempt_ready(connection *connection) {
    race *race = connection->owner;
    dialer *dialer = race->dialer;
    candidate winner = {0};
    for (attempt *each = race->attempts; each < race->attempts + race->attempt_count; each++) {
        if (each->connection == connection) {
            winner = each->server;
        }
    }
    hy_list_remove(&connection->link);
    hy_dialer_stop(dialer);
    dialer->events->connected(dialer->owner, connection, &winner);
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

static const connection_events attempt_events = {.ready = on_attempt_ready,
                                                 .closed = on_attempt_closed};

static bool was_tried(const race *race, const candidate *server) {
    for (const attempt *each = race->attempts; each < race->attempts + race->attempt_count;
         each++) {
        /* A new instance at an address that has failed deserves another try. */
        bool counts = each->connection || each->server.instance == server->instance;
        if (counts && is_same_address(&each->server.address, &server->address)) {
            return true;
        }
    }
    return false;
}

static attempt *add_untried(dialer *dialer) {
    race *race = dialer->race;
    candidate each;
    for (size_t i = 0; race->attempt_count < MOST_ATTEMPTS && hy_dialer_candidate(dialer, i, &each);
         i++) {
        bool is_wanted = !dialer->only.source || hy_is_same_server(&each, &dialer->only);
        if (is_wanted && !was_tried(race, &each)) {
            race->attempts[race->attempt_count] = (attempt){each, NULL};
            return &race->attempts[race->attempt_count++];
        }
    }
    return NULL;
}

static void start_attempt(dialer *dialer, attempt *attempt) {
    race *race = dialer->race;
    hydra_status status;
    const address *named =
        dialer->events->answers ? NULL : hy_resolver_address(attempt->server.source);
    connection *connection = hy_connection_dial(dialer->loop, dialer->endpoint,
                                                &attempt->server.address, named, &status);
    if (!connection) {
        char where[ADDRESS_TEXT_SIZE];
        hy_socket_address_format(&attempt->server.address, where);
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
    for (size_t i = 0; i < own_resolver_count(dialer); i++) {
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
        for (size_t i = 0; i < own_resolver_count(dialer); i++) {
            note_resolver_failure(dialer->race, dialer->resolvers[i]);
        }
        status = dialer->race->failures;
    } else {
        hy_status_out_of_memory(&status);
    }
    end_race(dialer);
    hy_dialer_back_off(dialer);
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

static void on_resolver_changed(void *dialer_pointer) {
    dialer *dialer = dialer_pointer;
    if (dialer->is_dialling) {
        step(&dialer->step);
    } else if (hy_timer_is_running(&dialer->pause)) {
        hy_dialer_dial(dialer, DIAL_SOON);
    }
    dialer->events->changed(dialer->owner);
}

void hy_dialer_look_up(dialer *dialer) {
    for (size_t i = 0; i < own_resolver_count(dialer); i++) {
        hy_resolver_refresh(dialer->resolvers[i]);
    }
}

static void start_race(dialer *dialer) {
    dialer->is_dialling = true;
    hy_loop_defer(dialer->loop, &dialer->step);
    race *race = dialer->race = calloc(1, sizeof *race);
    if (!race) {
        return;
    }
    race->dialer = dialer;
    race->stagger.expired = on_stagger;
    race->mdns_wait.expired = on_mdns_wait;
    hy_list_init(&race->connections);
    hy_timer_start(dialer->loop, &race->mdns_wait, hy_now_us() + MDNS_WAIT_US);
    hy_dialer_look_up(dialer);
}

static void on_pause_over(timer *pause) {
    start_race(CONTAINER_OF(pause, dialer, pause));
}

void hy_dialer_dial(dialer *dialer, dial_pace pace) {
    int64_t at_us = pace == DIAL_SOON ? dialer->short_backoff_ends_us : dialer->backoff_ends_us;
    if (dialer->is_dialling ||
        (hy_timer_is_running(&dialer->pause) && dialer->pause.at_us <= at_us)) {
        return;
    }
    if (at_us > hy_now_us()) {
        dialer->pause.expired = on_pause_over;
        hy_timer_start(dialer->loop, &dialer->pause, at_us);
    } else {
        hy_timer_stop(dialer->loop, &dialer->pause);
        start_race(dialer);
    }
}

void hy_dialer_restart(dialer *dialer) {
    bool is_wanted = dialer->is_dialling || hy_timer_is_running(&dialer->pause);
    hy_dialer_stop(dialer);
    if (is_wanted) {
        start_race(dialer);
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
    if (dialer->events->answers && address->scheme != SCHEME_FRAMED) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a server dials without grpc://: gRPC's clients cannot listen");
    }
    if (!dialer->events->answers &&
        !hy_endpoint_prepare_for(dialer->endpoint, address->scheme, status)) {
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

dialer *hy_dialer_create_for(const dialer *whole, const candidate *server,
                             const dialer_events *events, void *owner) {
    dialer *dialer = malloc(sizeof *dialer);
    if (dialer) {
        *dialer = (struct dialer){.loop = whole->loop,
                                  .endpoint = whole->endpoint,
                                  .events = events,
                                  .owner = owner,
                                  .resolver_count = whole->resolver_count,
                                  .only = *server};
        memcpy(dialer->resolvers, whole->resolvers, sizeof dialer->resolvers);
        hy_task_init(&dialer->step, step);
    }
    return dialer;
}

void hy_dialer_destroy(dialer *dialer) {
    if (dialer) {
        hy_dialer_stop(dialer);
        for (size_t i = 0; i < own_resolver_count(dialer); i++) {
            hy_resolver_destroy(dialer->resolvers[i]);
        }
        free(dialer);
    }
}
