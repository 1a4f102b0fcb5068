/* Virtual clusters: their tokens, and which nodes are theirs. */
#include "manager/guests/clusters.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/jobs.h"
#include "manager/placing/fallback.h"
#include "manager/tokens.h"

#define TOKEN_RETRY_MS 1000

/* After this, the tasks of a node that has not arrived are queued again. */
#define LONGEST_MOVE_MS (5 * 60 * MS_PER_SECOND)

/* ---- The token ---- */

static void on_issued(const token *token, const credential *credential, const hydra_status *status,
                      void *context) {
    (void)credential;
    job *job = context;
    virtual_cluster *cluster = job->virtual_cluster;
    if (cluster && token) {
        cluster->token = allocate(1, TOKEN_TEXT_SIZE);
        if (!hy_token_format(token, cluster->token, NULL)) {
            out_of_memory();
        }
        dispatch_note_job(job);
    } else if (cluster && !job->manager->stopping) {
        manager_note_problem(job->manager, status->message);
        timer_start(cluster->token_timer, TOKEN_RETRY_MS);
    }
    job_release(job);
}

/* Only a token's hash is kept, so each run of the manager issues one. All last as long as the job.
 */
static void issue_token(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    job *job = context;
    if (!job->manager->stopping) {
        token_purpose purpose = {.role = HYDRA__V1__ROLE__ROLE_NODE,
                                 .name = job->spec->virtual_cluster,
                                 .job = job->record.id};
        tokens_issue(job->manager, purpose, (request_key){.id = ""}, on_issued, job_retain(job));
    }
}

virtual_cluster *virtual_cluster_create(job *job) {
    if (!job->spec->virtual_cluster[0]) {
        return NULL;
    }
    virtual_cluster *cluster = allocate(1, sizeof *cluster);
    cluster->label = format_text("vcluster=%s", job->spec->virtual_cluster);
    cluster->token_timer = must(evtimer_new(job->manager->loop.base, issue_token, job));
    timer_start(cluster->token_timer, 0);
    return cluster;
}

void virtual_cluster_destroy(virtual_cluster *cluster) {
    if (cluster) {
        event_free(cluster->token_timer);
        hy_secret_free(cluster->token);
        free(cluster->label);
        free(cluster);
    }
}

job *virtual_clusters_find(const manager *manager, const char *name) {
    for (size_t i = 0; i < manager->job_count; i++) {
        job *job = manager->jobs[i];
        if (job->virtual_cluster && !strcmp(job->spec->virtual_cluster, name)) {
            return job;
        }
    }
    return NULL;
}

/* ---- Nodes ---- */

char *virtual_node_name(const char *cluster, int64_t number) {
    return format_text("%s-%" PRId64, cluster, number);
}

static bool is_among_names(const job *job, const char *name) {
    const char *dash = strrchr(name, '-');
    int64_t number = dash ? strtoll(dash + 1, NULL, 10) : 0;
    char *expected = virtual_node_name(job->spec->virtual_cluster, number);
    bool is_named = number >= 1 && number <= job->record.task_count && !strcmp(name, expected);
    free(expected);
    return is_named;
}

static node *find_node(const job *job, const char *name, credential *credential) {
    node *node = store_find_node_credential(job->manager->store, name, credential, NULL)
                     ? nodes_find(job->manager, credential->id)
                     : NULL;
    return node && node->guest.job == job->record.id ? node : NULL;
}

bool virtual_cluster_admit(const job *job, const char *name, const digest *key,
                           hydra_status *status) {
    if (!is_among_names(job, name)) {
        return hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                                "this token is only for the nodes of virtual cluster %s",
                                job->spec->virtual_cluster);
    }
    credential earlier;
    if (find_node(job, name, &earlier) && !hy_digest_equal(&earlier.proof, key)) {
        fallback_replace(job->manager, earlier.id);
    }
    return true;
}

/* Nodes are loaded before jobs, so this asks the store. */
void virtual_clusters_recognise(node *node, int64_t job) {
    store *store = node->manager->store;
    job_record record;
    Hydra__V1__JobSpec *spec =
        store_get_job(store, job, &record, NULL) ? store_get_job_spec(store, job, NULL) : NULL;
    if (spec && spec->virtual_cluster[0]) {
        node->guest = (guest_node){.job = job, .owner = record.owner, .cpus = record.cpus};
    } else {
        node->only_job = job;
    }
    hydra_message_free(spec);
}

void virtual_cluster_note_move(const task *task) {
    const job *job = task->job;
    if (!job->virtual_cluster) {
        return;
    }
    char *name = virtual_node_name(job->spec->virtual_cluster, task->number);
    credential credential;
    node *node = find_node(job, name, &credential);
    if (node) {
        node->lease.excused_until_ms = monotonic_ms() + LONGEST_MOVE_MS;
    }
    free(name);
}
