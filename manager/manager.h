/* The manager's parts. All of them run on one thread, so none takes a lock. */
#ifndef HYDRA_MANAGER_MANAGER_H
#define HYDRA_MANAGER_MANAGER_H

#include <hydra/server.h>
#include <sys/queue.h>

#include "cluster/files.h"
#include "cluster/program/daemon.h"
#include "manager/authority.h"
#include "manager/store/store.h"

typedef struct manager {
    path directory;
    authority authority;
    daemon_loop loop;
    store *store;
    int64_t incarnation; /* changes with each restore, and is part of every attempt's proof */
    struct people *people;
    struct audit *audit;
    struct archives *archives;
    struct multicast *multicast;
    int arriving_image_count; /* being written to the store */

    hydra_server *server;
    hydra_tls *tls;
    struct portal *portal;
    struct event *renewal_timer;
    struct event *restart_signal;
    bool advertises;

    struct node **nodes; /* in the order of their ids */
    size_t node_count;
    size_t removed_node_count; /* of those */
    int32_t report_interval_ms;
    struct node_list *node_list;

    size_t awaited_node_count; /* with a lease from before the start, and not yet attached */
    int64_t offered_cpus;      /* as the scheduler last saw them */

    struct job **jobs; /* the active ones, oldest first */
    size_t job_count;
    LIST_HEAD(, job) stale_jobs; /* those of which the store has news */
    struct dispatch *dispatch;
    struct rules *rules;
    struct reservations *reservations;
    struct pools *pools;
    struct event *meter_timer;
    struct site_filter *filter;
    struct completion_hook *hook;
    LIST_HEAD(, guest) guests;
    struct event *guest_timer;
    LIST_HEAD(, creation) creations; /* of virtual clusters */
    LIST_HEAD(, watcher) watchers;
    LIST_HEAD(, rank_watcher) rank_watchers;
    LIST_HEAD(, waiter) waiters;

    Hydra__V1__Sandbox *sandbox;
    int64_t lease_ms;
    int64_t retention_ms;
    struct event *retention_timer;
    bool is_sweeping;

    hydra_status problem;
    int64_t problem_noted_ms;

    int64_t local_credential; /* the one in admin.token */
    bool stopping;
    bool failed;
} manager;

typedef struct manager_options {
    const char *listen;
    const char *http;                  /* or NULL */
    const char *http_certificate_file; /* with its key, or NULL for one of the cluster's own */
    const char *http_key_file;
    bool advertise;        /* ignored for an address that only this machine can reach */
    const char *node_list; /* or NULL for the default */
    int32_t report_interval_ms;
    int32_t node_timeout_ms;
    int64_t multicast_bytes_per_second; /* 0 for no multicast */
    int32_t multicast_patience_ms;
} manager_options;

/*
 * Finds the state directory and holds it until the process ends. It holds $HYDRA_HOME too, so that
 * moving the directory aside does not let another process make a new one under a running manager.
 */
bool manager_claim_directory(path *directory, hydra_status *status);

/* Serves until SIGINT or SIGTERM. Returns false after logging why it could not. */
bool manager_run(const manager_options *options);

/* Ends the manager's calls and then its loop. */
void manager_stop(manager *manager);

/* Something that holds work up and is being tried again, such as a full disk. Noting logs it. */
void manager_note_problem(manager *manager, const char *cause);
bool manager_has_problem(manager *manager, hydra_status *problem);

#endif
