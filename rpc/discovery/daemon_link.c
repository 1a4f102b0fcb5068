/* Keeping a client of avahi-daemon. Its callbacks only start a timer, so nothing is re-entered. */
#include "rpc/discovery/daemon_link.h"

#include "rpc/base/clock.h"

#define RETRY_US (500 * MICROSECONDS_PER_MS)

static void step_in(daemon_link *link, int64_t delay_us) {
    hy_timer_start(link->loop, &link->step, hy_now_us() + delay_us);
}

void hy_daemon_link_break(daemon_link *link) {
    link->is_broken = true;
    step_in(link, 0);
}

static void on_client_state(AvahiClient *client, AvahiClientState state, void *link_pointer) {
    (void)client;
    daemon_link *link = link_pointer;
    /* When the host's name changes, its services must be announced afresh too. */
    link->is_broken |=
        state == AVAHI_CLIENT_FAILURE || (link->is_attached && state != AVAHI_CLIENT_S_RUNNING);
    step_in(link, 0);
}

static void report_absence(daemon_link *link) {
    if (!link->has_reported_absence) {
        link->has_reported_absence = true;
        link->events->detached(link, link->is_closed);
    }
}

static void drop_client(daemon_link *link) {
    report_absence(link);
    if (link->client) {
        avahi_client_free(link->client);
    }
    link->client = NULL;
    link->is_attached = false;
    link->is_broken = false;
}

static void step(timer *timer) {
    daemon_link *link = CONTAINER_OF(timer, daemon_link, step);
    if (!link->client) {
        /* NO_FAIL waits for the daemon, but not for D-Bus, without which this returns NULL. */
        link->client =
            avahi_client_new(&link->poll, AVAHI_CLIENT_NO_FAIL, on_client_state, link, NULL);
    }
    link->is_broken |= !link->client;
    if (!link->is_broken && !link->is_attached) {
        AvahiClientState state = avahi_client_get_state(link->client);
        if (state == AVAHI_CLIENT_CONNECTING) {
            report_absence(link);
        } else if (state == AVAHI_CLIENT_S_RUNNING) {
            link->is_attached = true;
            link->has_reported_absence = false;
            link->is_broken |= !link->events->attached(link, link->client);
        }
    }
    if (link->is_broken) {
        drop_client(link);
        step_in(link, RETRY_US);
    }
}

static void open_on_thread(task *opening) {
    step(&CONTAINER_OF(opening, daemon_link, opening)->step);
}

static void close_on_thread(task *closing) {
    daemon_link *link = CONTAINER_OF(closing, daemon_link, closing);
    link->is_closed = true;
    drop_client(link);
    hy_timer_stop(link->loop, &link->step);
}

bool hy_daemon_link_open(daemon_link *link, const daemon_events *events, hydra_status *status) {
    *link = (daemon_link){.events = events, .step.expired = step};
    if (!(link->loop = hy_loop_create_with_thread("hydra-avahi", status))) {
        return false;
    }
    link->poll = hy_avahi_poll_on(link->loop->base);
    hy_task_init(&link->opening, open_on_thread);
    hy_loop_post(link->loop, &link->opening);
    return true;
}

void hy_daemon_link_close(daemon_link *link) {
    if (link->loop && !link->closing.run) {
        hy_task_init(&link->closing, close_on_thread);
        hy_loop_post(link->loop, &link->closing);
    }
}

void hy_daemon_link_destroy(daemon_link *link) {
    hy_daemon_link_close(link);
    hy_loop_end_thread(link->loop, true);
}
