/* Starting and stopping the manager. */
#include "manager/manager.h"

#include <signal.h>
#include <unistd.h>

#include "cluster/connect.h"
#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/accounting/filter.h"
#include "manager/accounting/hook.h"
#include "manager/addresses.h"
#include "manager/archives.h"
#include "manager/batch/pools.h"
#include "manager/gangs/fences.h"
#include "manager/jobs.h"
#include "manager/metrics.h"
#include "manager/multicast/multicast.h"
#include "manager/node_list.h"
#include "manager/nodes.h"
#include "manager/people/audit.h"
#include "manager/people/people.h"
#include "manager/placing/fallback.h"
#include "manager/placing/rules.h"
#include "manager/portal/portal.h"
#include "manager/reserving/reservations.h"
#include "manager/retention.h"
#include "manager/runs.h"
#include "manager/services/services.h"
#include "manager/store/copies.h"
#include "manager/store/saves.h"
#include "manager/tokens.h"

#define SHUTDOWN_GRACE_MS 1000
#define PINGS_PER_TIMEOUT 4
#define RENEWAL_INTERVAL_MS (60LL * 60 * MS_PER_SECOND)

bool manager_claim_directory(path *directory, hydra_status *status) {
    path home;
    return hy_home_path(&home, NULL, status) && directory_claim(home.text, status) &&
           hy_home_path(directory, MANAGER_DIRECTORY, status) &&
           directory_claim(directory->text, status);
}

static bool open_authority(manager *manager, hydra_status *status) {
    path file;
    path database;
    if (!hy_path_format(&file, status, "%s/" AUTHORITY_FILE, manager->directory.text) ||
        !hy_path_format(&database, status, "%s/" STORE_DATABASE_FILE, manager->directory.text)) {
        return false;
    }
    if (access(file.text, F_OK) != 0) {
        if (access(database.text, F_OK) == 0) {
            return hydra_status_set(status, HYDRA_DATA_LOSS,
                                    "%s is missing: restore it from a backup, or move its "
                                    "directory aside to start a new cluster",
                                    file.text);
        }
        if (!authority_create(file.text, status)) {
            return false;
        }
    }
    return authority_load(&manager->authority, file.text, status);
}

static bool use_certificate(manager *manager, const char *certificate, const EVP_PKEY *key,
                            hydra_status *status) {
    char *chain = format_text("%s%s", certificate, manager->authority.certificate_pem);
    char *key_pem = key_to_pem(key);
    /* Each call's credential is checked against the store, which a wrong clock cannot upset. */
    hydra_tls_options options = {
        .certificate_pem = chain,
        .key_pem = key_pem,
        .authority_pem = manager->authority.certificate_pem,
        .optional_client_certificate = true,
        .ignore_dates = true,
    };
    bool ok;
    if (manager->tls) {
        ok = hydra_tls_update(manager->tls, &options, status);
    } else {
        manager->tls = hydra_tls_create(&options, status);
        ok = manager->tls != NULL;
    }
    hy_secret_free(key_pem);
    free(chain);
    return ok;
}

/* The manager's own key is never written down, and is replaced along with its certificate. */
static bool renew_certificate(manager *manager, hydra_status *status) {
    EVP_PKEY *key = key_generate(status);
    char *certificate =
        key ? authority_issue(&manager->authority, key, MANAGER_PEER_NAME, FOR_SERVER, status)
            : NULL;
    bool ok = certificate && use_certificate(manager, certificate, key, status);
    free(certificate);
    EVP_PKEY_free(key);
    timer_start(manager->renewal_timer, RENEWAL_INTERVAL_MS);
    return ok;
}

static void on_renewal_time(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    hydra_status status;
    if (!renew_certificate(context, &status) || !portal_renew_certificate(context, &status)) {
        log_error("%s", status.message);
    }
}

static void on_server_stopped(void *context) {
    manager *manager = context;
    event_base_loopexit(manager->loop.base, NULL);
}

static bool start_server(manager *manager, const manager_options *options, hydra_status *status) {
    manager->advertises = options->advertise && !address_is_local(options->listen);
    char *mdns_name = format_text(MANAGER_MDNS_PREFIX "%s", manager->authority.cluster_id);
    int64_t ping_ms = options->node_timeout_ms / PINGS_PER_TIMEOUT;
    hydra_server_options server_options = {
        .listen = options->listen,
        .http = options->http,
        .http_tls = manager->portal->tls,
        .http_plain_on_loopback = true,
        .get_page = portal_get_page,
        .advertise = manager->advertises ? mdns_name : NULL,
        .tls = manager->tls,
        .limits = &(hydra_limits){.keepalive_interval_ms = ping_ms,
                                  .keepalive_timeout_ms = options->node_timeout_ms - ping_ms},
        .loop = manager->loop.rpc,
        .admit = access_admit,
        .inspect = audit_on_request,
        .interceptors = &(hydra_interceptor){.end = audit_on_end, .context = manager},
        .interceptor_count = 1,
        .stopped = on_server_stopped,
        .metrics = metrics_write,
        .log = log_from_library,
        .context = manager,
    };
    manager->server = hydra_server_create(&server_options, status);
    free(mdns_name);
    if (!manager->server) {
        return false;
    }
    management_serve(manager);
    people_serve(manager);
    sessions_serve(manager);
    computation_serve(manager);
    monitoring_serve(manager);
    storage_serve(manager);
    backups_serve(manager);
    images_serve(manager);
    copying_serve(manager);
    placement_serve(manager);
    reservations_serve(manager);
    pools_serve(manager);
    accounting_serve(manager);
    guests_serve(manager);
    gangs_serve(manager);
    debugging_serve(manager);
    runs_serve(manager);
    portal_serve(manager);
    return hydra_server_start(manager->server, status);
}

void manager_stop(manager *manager) {
    if (manager->stopping) {
        return;
    }
    log_info("stopping");
    manager->stopping = true;
    jobs_save(manager);
    pools_stop(manager);
    nodes_detach_all(manager, "the manager is stopping");
    hydra_status reason = {HYDRA_UNAVAILABLE, "the manager is stopping"};
    watchers_end_all(manager, &reason);
    fences_end_all(manager, &reason);
    waiters_end_all(manager, &reason);
    filter_end_all(manager, &reason);
    runs_suspend_all(manager);
    multicast_end_all(manager->multicast, &reason);
    hydra_server_shutdown(manager->server, SHUTDOWN_GRACE_MS);
}

static void on_signal(evutil_socket_t signal, short events, void *context) {
    (void)signal;
    (void)events;
    manager_stop(context);
}

/* It restarts a node, so it may be sent here too, and would otherwise kill the manager. */
static void on_restart_signal(evutil_socket_t signal, short events, void *context) {
    (void)signal, (void)events, (void)context;
    log_warning(
        "ignoring SIGUSR2, which restarts only nodes: stop the manager, and start it again");
}

static bool start(manager *manager, const manager_options *options, hydra_status *status) {
    if (!manager_claim_directory(&manager->directory, status) || !open_authority(manager, status) ||
        !daemon_loop_open(&manager->loop, on_signal, manager, status)) {
        return false;
    }
    manager->renewal_timer = must(evtimer_new(manager->loop.base, on_renewal_time, manager));
    manager->restart_signal =
        must(evsignal_new(manager->loop.base, SIGUSR2, on_restart_signal, NULL));
    evsignal_add(manager->restart_signal, NULL);
    dispatch_start(manager);
    retention_start(manager);
    filter_start(manager);
    hook_start(manager);
    manager->multicast = multicast_create(manager, options);
    manager->store = store_open(manager->directory.text, manager->loop.rpc, status);
    if (!manager->store ||
        !store_get_setting(manager->store, INCARNATION_SETTING, &manager->incarnation, status) ||
        !people_start(manager, status) || !audit_start(manager, status)) {
        return false;
    }
    return nodes_load(manager, status) && settings_load(manager, status) &&
           rules_load(manager, status) && reservations_load(manager, status) &&
           pools_load(manager, status) && jobs_load(manager, status) &&
           leases_load(manager, status) && renew_certificate(manager, status) &&
           portal_start(manager, options, status) && start_server(manager, options, status) &&
           (manager->node_list = node_list_start(manager, options->node_list, status));
}

static void announce(const manager *manager) {
    char addresses[TOKEN_ADDRESSES_SIZE];
    addresses_for_others(hydra_server_address(manager->server), addresses);
    log_info("cluster %s is listening on %s, with its state in %s", manager->authority.cluster_id,
             addresses, manager->directory.text);
    if (hydra_server_http_address(manager->server)) {
        addresses_for_others(hydra_server_http_address(manager->server), addresses);
        log_info("serving HTTPS on %s; \"hydractl portal\" gives a link for a browser", addresses);
    }
    if (manager->node_count == 0) {
        log_info("to add a node, run \"hydractl token > node.token\" here, copy that file to the "
                 "other machine, and run \"hydra-node --token-file node.token\" there");
    }
}

static void clean_up(manager *manager) {
    manager->stopping = true;
    node_list_destroy(manager->node_list);
    people_stop(manager);
    store_stop(manager->store);
    hydra_server_destroy(manager->server);
    manager->server = NULL;
    daemon_loop_drain(&manager->loop);
    archives_stop(manager);
    multicast_destroy(manager->multicast);

    jobs_free(manager);
    reservations_free(manager);
    pools_free(manager);
    nodes_free(manager);
    people_free(manager);
    audit_free(manager);
    store_destroy(manager->store);
    dispatch_destroy(manager->dispatch);
    rules_destroy(manager->rules);
    hydra_message_free(manager->sandbox);
    filter_destroy(manager->filter);
    hook_destroy(manager->hook);
    event_destroy(manager->meter_timer);
    event_destroy(manager->guest_timer);
    event_destroy(manager->retention_timer);
    event_destroy(manager->renewal_timer);
    event_destroy(manager->restart_signal);
    daemon_loop_close(&manager->loop);
    portal_destroy(manager->portal);
    hydra_tls_destroy(manager->tls);
    authority_free(&manager->authority);
}

bool manager_run(const manager_options *options) {
    manager manager = {.report_interval_ms = options->report_interval_ms};
    hydra_status status;
    if (start(&manager, options, &status)) {
        announce(&manager);
        tokens_keep_local(&manager);
        fallbacks_dismiss(&manager);
        store_drop_spent_saves(manager.store);
        event_base_dispatch(manager.loop.base);
    } else {
        log_error("%s", status.message);
        manager.failed = true;
    }
    clean_up(&manager);
    return !manager.failed;
}
