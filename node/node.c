/* Starting and stopping the node. */
#include "node/node.h"

#include <signal.h>
#include <unistd.h>

#include "cluster/connect.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "hydra/v1/node.hydra.h"
#include "node/attempts/attempt.h"
#include "node/attempts/workers.h"
#include "node/borrowed.h"
#include "node/cache/cache.h"
#include "node/cache/fetch.h"
#include "node/devices/devices.h"
#include "node/exec/copying.h"
#include "node/exec/detached.h"
#include "node/exec/detached_runs.h"
#include "node/exec/execution.h"
#include "node/guest/emulator.h"
#include "node/join.h"
#include "node/mobility.h"
#include "node/monitor/monitor.h"
#include "node/ranks/crew.h"
#include "node/restart.h"
#include "node/sandbox/host.h"
#include "node/session.h"

int64_t node_idle_ms(const node *node) {
    return node->relayed_call_count > 0 ? 0 : slots_idle_ms(node->slots);
}

Hydra__V1__Report *node_report(const node *node) {
    Hydra__V1__Report *measured = monitor_report(node->monitor);
    Hydra__V1__Report whole = *measured;
    device_messages devices;
    devices_describe(node->devices, &devices, &whole);
    whole.memory_limits = node->memory_limits.method;
    whole.can_sandbox = node->sandbox_host->problem.code == HYDRA_OK;
    whole.sandbox_problem = node->sandbox_host->problem.message;
    whole.is_restarting = node->is_restarting;
    Hydra__V1__Report *report = copy_message(&whole.base);
    hydra_message_free(measured);
    return report;
}

typedef struct report_call {
    const node *node;
    hydra_v1_node_monitoring_get_report_call *call;
} report_call;

static void reply_with_report(void *context) {
    report_call *waiting = context;
    Hydra__V1__Report *report = node_report(waiting->node);
    hydra_v1_node_monitoring_get_report_reply(waiting->call, report);
    hydra_message_free(report);
    free(waiting);
}

static void get_report(hydra_v1_node_monitoring_get_report_call *call,
                       const Hydra__V1__GetReportRequest *request, void *state) {
    (void)request;
    report_call *waiting = allocate(1, sizeof *waiting);
    *waiting = (report_call){state, call};
    monitor_refresh(waiting->node->monitor, reply_with_report, waiting);
}

/* The server listens nowhere. Its only caller is the manager, whom the channel has verified. */
static bool open_channel(node *node, hydra_status *status) {
    hydra_server_options server_options = {
        .loop = node->loop.rpc,
        .no_reflection = true,
        .log = log_from_library,
    };
    node->server = hydra_server_create(&server_options, status);
    if (!node->server || !identity_apply(&node->identity, &node->tls, status)) {
        return false;
    }
    copying_serve(node);
    execution_serve(node);
    detached_serve(node);
    deliveries_serve(node);
    crews_serve(node);
    fetches_serve(node);
    hydra_v1_node_monitoring_serve(
        node->server, &(hydra_v1_node_monitoring_handlers){.get_report = get_report}, node);
    if (!hydra_server_start(node->server, status)) {
        return false;
    }
    hydra_channel_options options = {
        .tls = node->tls, .loop = node->loop.rpc, .server = node->server};
    node->channel = hy_manager_dial(&node->identity.cluster, node->target, options, status);
    return node->channel != NULL;
}

static void on_signal(evutil_socket_t signal, short events, void *context) {
    (void)signal;
    (void)events;
    node *node = context;
    log_info("stopping");
    node->is_restarting = false;
    event_base_loopbreak(node->loop.base);
}

/* Until the loop runs there is nothing to clean up. */
static void exit_at_once(int signal) {
    (void)signal;
    _exit(EXIT_SUCCESS);
}

static char *choose_target(const node_options *options) {
    if (options->listen) {
        log_info("waiting on %s for a manager that has this machine in its node list",
                 options->listen);
        return format_text("listen://%s", options->listen);
    }
    return options->manager ? copy_text(options->manager) : NULL;
}

static void prepare_memory_limits(node *node) {
    memory_limits *limits = &node->memory_limits;
    hydra_status why = {.message = "the memory-limits setting says so"};
    limits->method = LIMITS_BY_POLLING;
    if (!node->options->polls_memory &&
        cgroups_prepare(limits, "", node->identity.directory.text, &why)) {
        log_info("enforcing memory limits by cgroup v%d",
                 limits->method == LIMITS_BY_CGROUP_V1 ? 1 : 2);
    } else {
        log_info("enforcing memory limits by polling: %s", why.message);
    }
}

static bool start(node *node, hydra_status *status) {
    signal(SIGINT, exit_at_once);
    signal(SIGTERM, exit_at_once);
    path work;
    if (!join_or_resume(node, status) ||
        !hy_path_format(&work, status, "%s/" WORK_DIRECTORY, node->identity.directory.text) ||
        !daemon_loop_open(&node->loop, on_signal, node, status)) {
        return false;
    }
    prepare_memory_limits(node);
    node->sandbox_host = sandbox_host_create(node, work.text);
    node->emulator = emulator_find(node->options);
    node->devices = devices_create(node);
    node->monitor = monitor_create(node);
    node->worker_socket = workers_listen(node);
    node->cache = cache_create(node);
    node->slots = slots_create(node->loop.base, &(slot_pool_options){
                                                    .work_directory = work.text,
                                                    .cpus = node->options->cpus,
                                                    .memory_limits = &node->memory_limits,
                                                    .locks = node->devices->locks,
                                                });
    node->detached = detached_runs_load(node);
    node->borrowing = borrowing_start(node);
    node->session = open_channel(node, status) ? session_start(node, status) : NULL;
    node->mobility = node->session && !node->borrowing ? mobility_start(node) : NULL;
    node->restart = node->session ? restart_watch(node) : NULL;
    return node->session != NULL;
}

static void clean_up(node *node) {
    borrowing_stop(node->borrowing);
    mobility_stop(node->mobility);
    session_stop(node->session);
    monitor_destroy(node->monitor);
    deliveries_stop(node);
    cache_stop(node->cache);
    workers_close(node->worker_socket);
    hydra_channel_destroy(node->channel);
    hydra_server_destroy(node->server);
    copying_stop(node);
    daemon_loop_drain(&node->loop);

    session_destroy(node->session);
    borrowing_destroy(node->borrowing);
    detached_runs_destroy(node->detached);
    slots_destroy(node->slots);
    devices_destroy(node->devices);
    emulator_destroy(node->emulator);
    sandbox_host_destroy(node->sandbox_host);
    restart_destroy(node->restart);
    free(node->memory_limits.cgroup_prefix);
    cache_destroy(node->cache);
    daemon_loop_close(&node->loop);
    hydra_tls_destroy(node->tls);
    identity_free(&node->identity);
    free(node->target);
}

bool node_run(const node_options *options) {
    node node = {.options = options, .target = choose_target(options)};
    TAILQ_INIT(&node.attempts);
    hydra_status status;
    if (start(&node, &status)) {
        daemon_announce_ready();
        event_base_dispatch(node.loop.base);
    } else if (options->grant.ends_ms != 0 && status.code == HYDRA_UNAUTHENTICATED) {
        log_info("leaving: %s", status.message);
    } else {
        log_error("%s", status.message);
        node.failed = true;
    }
    clean_up(&node);
    return !node.failed;
}
