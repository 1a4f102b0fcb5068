/* Staying attached to the manager. */
#include "node/session.h"

#include <inttypes.h>
#include <malloc.h>
#include <string.h>
#include <time.h>

#include "cluster/program/clock.h"
#include "cluster/program/keys.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "hydra/v1/management.hydra.h"
#include "hydra/v1/monitoring.hydra.h"
#include "node/attempts/attempt.h"
#include "node/borrowed.h"
#include "node/cache/fetch.h"
#include "node/monitor/monitor.h"
#include "node/ranks/crew.h"

#define MIN_REPORT_INTERVAL_MS 100
#define CALL_TIMEOUT_MS 30000

/* A pool is judged by its node's report, so that one must have the GPUs from the first. */
#define DEVICE_WAIT_MS 20

/* Also keeps a node with a wrong clock from renewing more often. */
#define RENEWAL_CHECK_INTERVAL_MS MS_PER_DAY

struct session {
    node *node;
    char instance[RANDOM_ID_SIZE];
    bool is_stopped;

    /* While attached it times the next report, and otherwise the next try. */
    struct event *timer;
    bool is_attached;
    bool has_news; /* that came after the request to attach */
    int64_t report_interval_ms;
    int64_t next_renewal_check_ms;

    int failures;
    hydra_status last_failure;
};

/* ---- While attached ---- */

static void on_renewed(const Hydra__V1__NodeCertificate *reply, const hydra_status *answer,
                       void *context) {
    session *session = context;
    node *node = session->node;
    hydra_status status = *answer;
    if (reply && identity_set_certificate(&node->identity, reply->certificate, &status) &&
        identity_apply(&node->identity, &node->tls, &status)) {
        log_info("renewed the certificate");
    } else if (!session->is_stopped) {
        log_warning("cannot renew the certificate: %s", status.message);
    }
}

static void renew_if_due(session *session) {
    node *node = session->node;
    if (monotonic_ms() < session->next_renewal_check_ms) {
        return;
    }
    session->next_renewal_check_ms = monotonic_ms() + RENEWAL_CHECK_INTERVAL_MS;
    if (!certificate_needs_renewal(node->identity.certificate_pem, time(NULL))) {
        return;
    }
    hydra_status status;
    hydra_call_options options = {.timeout_ms = CALL_TIMEOUT_MS};
    Hydra__V1__RenewCertificateRequest request = HYDRA__V1__RENEW_CERTIFICATE_REQUEST__INIT;
    request.signing_request = identity_signing_request(&node->identity, &status);
    if (!request.signing_request ||
        !hydra_v1_management_renew_certificate_async(node->channel, &request, &options, on_renewed,
                                                     session, &status)) {
        on_renewed(NULL, &status, session);
    }
    free(request.signing_request);
}

static void on_reported(const Hydra__V1__SendReportResponse *reply, const hydra_status *status,
                        void *context) {
    session *session = context;
    /* A lost connection is reported when the attachment ends. */
    if (!reply && status->code != HYDRA_UNAVAILABLE && !session->is_stopped) {
        log_warning("cannot send a report: %s", status->message);
    }
}

static void send_report(session *session) {
    Hydra__V1__Report *report = node_report(session->node);
    hydra_call_options options = {.timeout_ms = CALL_TIMEOUT_MS};
    hydra_status status;
    if (!hydra_v1_monitoring_send_report_async(session->node->channel, report, &options,
                                               on_reported, session, &status)) {
        on_reported(NULL, &status, session);
    }
    hydra_message_free(report);
}

static void report_if_attached(void *context) {
    session *session = context;
    if (session->is_attached && !session->is_stopped) {
        send_report(session);
        malloc_trim(0); /* so that a burst of work leaves an idle node small */
    }
}

void session_report_now(session *session) {
    session->has_news = !session->is_attached;
    report_if_attached(session);
}

/* ---- Attaching ---- */

static void try_again_later(session *session, const hydra_status *status) {
    node *node = session->node;
    borrowing_note_attached(node->borrowing, false);
    if (status->code == HYDRA_UNAUTHENTICATED && node->borrowing) {
        borrowing_note_release(node->borrowing);
        return;
    }
    if (status->code == HYDRA_UNAUTHENTICATED) {
        log_error("%s; to join again, remove %s", status->message, node->identity.directory.text);
        node->failed = true;
        event_base_loopbreak(node->loop.base);
        return;
    }
    if (session->is_attached || strcmp(status->message, session->last_failure.message)) {
        log_warning("%s cluster %s, and will keep trying: %s",
                    session->is_attached ? "lost" : "cannot attach to",
                    node->identity.cluster.cluster_id, status->message);
    }
    session->is_attached = false;
    session->last_failure = *status;
    timer_start(session->timer, backoff_ms(&session->failures));
}

static void on_attached(hydra_v1_management_attach_stream *stream,
                        const Hydra__V1__AttachEvent *event, void *context) {
    (void)stream;
    session *session = context;
    if (session->is_stopped) {
        return;
    }
    const node *node = session->node;
    borrowing_note_attached(node->borrowing, true);
    log_info("%s is attached to cluster %s as node %" PRId64, node->options->name,
             node->identity.cluster.cluster_id, event->node_id);
    session->is_attached = true;
    session->failures = 0;
    session->report_interval_ms = event->report_interval_ms > MIN_REPORT_INTERVAL_MS
                                      ? event->report_interval_ms
                                      : MIN_REPORT_INTERVAL_MS;
    timer_start(session->timer, session->has_news ? 0 : session->report_interval_ms);
    renew_if_due(session);
    fetches_on_attach(session->node);
    crews_on_attach(session->node);
}

static void on_detached(hydra_v1_management_attach_stream *stream, const hydra_status *status,
                        void *context) {
    session *session = context;
    hydra_call_destroy(stream->base);
    if (!session->is_stopped) {
        try_again_later(session, status);
    }
}

static void attach(void *context) {
    static const hydra_v1_management_attach_callbacks callbacks = {.message = on_attached,
                                                                   .done = on_detached};
    session *session = context;
    if (session->is_stopped) {
        return;
    }
    session->has_news = false;
    const node *node = session->node;
    Hydra__V1__AttachRequest request = HYDRA__V1__ATTACH_REQUEST__INIT;
    request.instance = session->instance;
    request.cpus = node->options->cpus;
    request.version = HYDRA_VERSION;
    request.time_left_ms = node->borrowing ? node->options->grant.ends_ms - monotonic_ms() : 0;
    request.report = node_report(node);
    request.attempts = attempts_list(node, &request.n_attempts);
    hydra_status status;
    if (!hydra_v1_management_attach_async(node->channel, &request, NULL, &callbacks, session,
                                          &status)) {
        try_again_later(session, &status);
    }
    hydra_message_free(request.report);
    free(request.attempts);
}

static void on_timer(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    session *session = context;
    if (session->is_attached) {
        monitor_refresh(session->node->monitor, report_if_attached, session);
        renew_if_due(session);
        timer_start(session->timer, session->report_interval_ms);
    } else if (session->node->options->grant.gpus > 0 && !session->node->devices->are_known) {
        timer_start(session->timer, DEVICE_WAIT_MS);
    } else {
        monitor_refresh(session->node->monitor, attach, session);
    }
}

session *session_start(node *node, hydra_status *status) {
    session *session = allocate(1, sizeof *session);
    if (!hy_random_id(session->instance, status)) {
        free(session);
        return NULL;
    }
    session->node = node;
    session->timer = must(evtimer_new(node->loop.base, on_timer, session));
    timer_start(session->timer, 0);
    return session;
}

void session_hurry(session *session) {
    session->failures = 0;
    if (!session->is_attached && evtimer_pending(session->timer, NULL)) {
        timer_start(session->timer, 0);
    }
}

void session_stop(session *session) {
    if (session) {
        session->is_stopped = true;
        event_del(session->timer);
    }
}

void session_destroy(session *session) {
    if (session) {
        event_free(session->timer);
        free(session);
    }
}
