/*
 * Many nodes in one process, each with its own certificate and TLS connection:
 *
 *     simulated_nodes TOKEN-FILE COUNT
 *
 * They join, attach and report as often as the manager asks, but run no tasks. It says when all
 * are attached, and exits if a call fails.
 */
#include <stdio.h>
#include <unistd.h>

#include "cluster/connect.h"
#include "cluster/program/clock.h"
#include "cluster/program/daemon.h"
#include "cluster/program/keys.h"
#include "cluster/program/memory.h"
#include "hydra/v1/management.hydra.h"
#include "hydra/v1/monitoring.hydra.h"
#include "node/probes/probes.h"

#define SIMULATED_WATTS 80
#define SIMULATED_CELSIUS 50
#define MOST_NODES 10000
#define CPUS_PER_NODE 8

/* So that no handshake waits long enough to time out. */
#define ATTACHING_AT_ONCE 32

typedef struct fleet {
    daemon_loop loop;
    token token;
    Hydra__V1__Report *report;
    struct member *members;
    long count;
    long started_count;
    long attached_count;
} fleet;

typedef struct member {
    fleet *fleet;
    hydra_tls *tls;
    hydra_channel *channel;
    struct event *timer;
    int64_t interval_ms;
} member;

static void require(bool is_ok, const hydra_status *status) {
    if (!is_ok) {
        fprintf(stderr, "simulated_nodes: %s\n", status->message);
        exit(EXIT_FAILURE);
    }
}

static void join(member *member, hydra_channel *joining, long number) {
    hydra_status status;
    EVP_PKEY *key = key_generate(&status);
    Hydra__V1__JoinRequest request = HYDRA__V1__JOIN_REQUEST__INIT;
    request.name = format_text("simulated%ld", number);
    request.signing_request = key ? signing_request_create(key, &status) : NULL;
    Hydra__V1__NodeCertificate *reply =
        request.signing_request ? hydra_v1_management_join(joining, &request, NULL, &status) : NULL;
    require(reply, &status);

    char fingerprint[HEX_SIZE(DIGEST_BYTES)];
    char *key_pem = key_to_pem(key);
    hydra_tls_options options = hy_manager_tls_options(&member->fleet->token, fingerprint);
    options.certificate_pem = reply->certificate;
    options.key_pem = key_pem;
    member->tls = hydra_tls_create(&options, &status);
    require(member->tls, &status);
    hy_secret_free(key_pem);
    hydra_message_free(reply);
    free(request.signing_request);
    free(request.name);
    EVP_PKEY_free(key);
}

static void on_reported(const Hydra__V1__SendReportResponse *reply, const hydra_status *status,
                        void *context) {
    (void)context;
    require(reply, status);
}

static void report(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    member *member = context;
    hydra_status status;
    require(hydra_v1_monitoring_send_report_async(member->channel, member->fleet->report, NULL,
                                                  on_reported, NULL, &status),
            &status);
    timer_start(member->timer, member->interval_ms);
}

static void attach_next(fleet *fleet);

/* Their reports are spread evenly, so that the manager must wake for each. */
static void on_attached(hydra_v1_management_attach_stream *stream,
                        const Hydra__V1__AttachEvent *event, void *context) {
    (void)stream;
    member *member = context;
    fleet *fleet = member->fleet;
    member->interval_ms = event->report_interval_ms;
    member->timer = must(evtimer_new(fleet->loop.base, report, member));
    int64_t phase_ms = member->interval_ms * (member - fleet->members) / fleet->count;
    timer_start(member->timer,
                (phase_ms + member->interval_ms - monotonic_ms() % member->interval_ms) %
                    member->interval_ms);
    if (++fleet->attached_count == fleet->count) {
        fprintf(stderr, "attached %ld\n", fleet->count);
    }
    attach_next(fleet);
}

static void on_detached(hydra_v1_management_attach_stream *stream, const hydra_status *status,
                        void *context) {
    (void)stream, (void)context;
    require(false, status);
}

static void attach_next(fleet *fleet) {
    static const hydra_v1_management_attach_callbacks callbacks = {.message = on_attached,
                                                                   .done = on_detached};
    if (fleet->started_count == fleet->count) {
        return;
    }
    member *member = &fleet->members[fleet->started_count++];
    hydra_status status;
    hydra_channel_options options = {.tls = member->tls, .loop = fleet->loop.rpc};
    member->channel = hy_manager_dial(&fleet->token, NULL, options, &status);
    Hydra__V1__AttachRequest request = HYDRA__V1__ATTACH_REQUEST__INIT;
    request.instance = "simulated";
    request.cpus = CPUS_PER_NODE;
    request.version = HYDRA_VERSION;
    request.report = fleet->report;
    require(member->channel && hydra_v1_management_attach_async(member->channel, &request, NULL,
                                                                &callbacks, member, &status),
            &status);
}

static void on_signal(evutil_socket_t signal, short events, void *context) {
    (void)signal, (void)events, (void)context;
    _exit(EXIT_SUCCESS);
}

/* This machine's, with made-up sensors. */
static Hydra__V1__Report *make_report(void) {
    Hydra__V1__Report report = HYDRA__V1__REPORT__INIT;
    Hydra__V1__Report__Cpu cpu = HYDRA__V1__REPORT__CPU__INIT;
    Hydra__V1__Report__Space memory = HYDRA__V1__REPORT__SPACE__INIT;
    Hydra__V1__Report__Space disk = HYDRA__V1__REPORT__SPACE__INIT;
    Hydra__V1__Report__Load load = HYDRA__V1__REPORT__LOAD__INIT;
    processor processor = probe_processor("");
    system_names names = probe_names("");
    cpu.model = processor.model;
    cpu.count = probe_cpu_times("").count;
    hydra__v1__report__cpu__set_flops(&cpu, probe_flops());
    report.cpu = &cpu;
    report.memory = probe_memory("", &memory) ? &memory : NULL;
    report.disk = probe_disk("/", &disk) ? &disk : NULL;
    report.load = probe_load("", &load) ? &load : NULL;
    report.os = names.os;
    report.kernel = names.kernel;
    report.architecture = names.architecture;
    report.hostname = names.hostname;
    hydra__v1__report__set_power_watts(&report, SIMULATED_WATTS);
    hydra__v1__report__set_temperature_celsius(&report, SIMULATED_CELSIUS);
    return copy_message(&report.base);
}

int main(int argc, char **argv) {
    static fleet fleet;
    fleet.count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (fleet.count < 1 || fleet.count > MOST_NODES) {
        fprintf(stderr, "usage: simulated_nodes TOKEN-FILE COUNT (from 1 to %d)\n", MOST_NODES);
        return EXIT_WRONG_USAGE;
    }
    daemon_raise_descriptor_limit();
    hydra_status status;
    require(hy_token_read(&fleet.token, argv[1], &status), &status);
    hydra_channel *joining = hy_manager_dial_as_bearer(&fleet.token, NULL, NULL, &status);
    require(joining, &status);
    fleet.report = make_report();
    fleet.members = allocate((size_t)fleet.count, sizeof *fleet.members);
    for (long i = 0; i < fleet.count; i++) {
        fleet.members[i].fleet = &fleet;
        join(&fleet.members[i], joining, i + 1);
    }
    hydra_channel_destroy(joining);

    require(daemon_loop_open(&fleet.loop, on_signal, NULL, &status), &status);
    for (int i = 0; i < ATTACHING_AT_ONCE; i++) {
        attach_next(&fleet);
    }
    return event_base_dispatch(fleet.loop.base);
}
