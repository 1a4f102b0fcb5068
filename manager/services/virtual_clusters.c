/* The methods of the Guests service that create, list and remove virtual clusters. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "manager/access.h"
#include "manager/accounting/meter.h"
#include "manager/guests/clusters.h"
#include "manager/jobs.h"
#include "manager/services/guests.h"
#include "manager/services/jobs.h"

/* A guest that crashes starts again, but one that cannot boot does not do so for ever. */
#define GUEST_RESTARTS 3
#define MOST_NODE_LOSSES 100

/* ---- Describing one ---- */

/* `message` points into the rest, and into the job. */
typedef struct cluster_view {
    Hydra__V1__VirtualCluster message;
    job_view job;
} cluster_view;

static void view_cluster(job *job, cluster_view *view) {
    manager *manager = job->manager;
    view_job(manager, &job->record, &view->job);
    Hydra__V1__VirtualCluster *shown = &view->message;
    hydra__v1__virtual_cluster__init(shown);
    shown->name = job->spec->virtual_cluster;
    shown->job_id = job->record.id;
    shown->user = job->record.user_name;
    shown->image = job->spec->image->name;
    shown->node_count = (int32_t)job->record.task_count;
    shown->nodes_failed = (int32_t)job->record.finished_count;
    shown->label = job->virtual_cluster->label;
    shown->created_ms = job->record.created_ms;
    shown->notice = view->job.notice.message;
    shown->nodes = shown->node_count == 1
                       ? virtual_node_name(shown->name, 1)
                       : format_text("%s-[1-%d]", shown->name, shown->node_count);
    for (size_t i = 0; i < manager->node_count; i++) {
        shown->nodes_up +=
            manager->nodes[i]->guest.job == shown->job_id && manager->nodes[i]->channel;
    }
}

void handle_list_virtual_clusters(hydra_v1_guests_list_virtual_clusters_call *call,
                                  const Hydra__V1__ListVirtualClustersRequest *request,
                                  void *state) {
    (void)request;
    manager *manager = state;
    cluster_view *views = allocate(MOST_VIRTUAL_CLUSTERS, sizeof *views);
    Hydra__V1__VirtualCluster *rows[MOST_VIRTUAL_CLUSTERS];
    size_t count = 0;
    for (size_t i = 0; i < manager->job_count && count < MOST_VIRTUAL_CLUSTERS; i++) {
        job *job = manager->jobs[i];
        if (job->virtual_cluster &&
            access_may_see(manager, call->base, job->record.owner, job->record.project)) {
            view_cluster(job, &views[count]);
            rows[count] = &views[count].message;
            count++;
        }
    }
    Hydra__V1__ListVirtualClustersResponse reply = HYDRA__V1__LIST_VIRTUAL_CLUSTERS_RESPONSE__INIT;
    reply.virtual_clusters = rows;
    reply.n_virtual_clusters = count;
    hydra_v1_guests_list_virtual_clusters_reply(call, &reply);
    for (size_t i = 0; i < count; i++) {
        free(rows[i]->nodes);
    }
    free(views);
}

/* ---- Creating ---- */

/* It holds its name while its job is on its way to the disk. */
typedef struct creation {
    LIST_ENTRY(creation) link;
    manager *manager;
    hydra_v1_guests_create_virtual_cluster_call *call;
    char name[VIRTUAL_CLUSTER_NAME_MAX_BYTES + 1];
} creation;

static bool is_being_created(const manager *manager, const char *name) {
    const creation *each = LIST_FIRST(&manager->creations);
    while (each && strcmp(each->name, name)) {
        each = LIST_NEXT(each, link);
    }
    return each != NULL;
}

static bool check_name_is_free(const manager *manager, const char *name, int32_t node_count,
                               hydra_status *status) {
    bool is_free = (!virtual_clusters_find(manager, name) && !is_being_created(manager, name)) ||
                   hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                                    "there is already a virtual cluster called %s: choose another "
                                    "name",
                                    name);
    for (int32_t number = 1; is_free && number <= node_count; number++) {
        char *node_name = virtual_node_name(name, number);
        credential holder;
        is_free =
            !store_find_node_credential(manager->store, node_name, &holder, NULL) ||
            hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                             "there is already a node called %s: choose another name", node_name);
        free(node_name);
    }
    return is_free;
}

static bool choose_name(creation *creation, const Hydra__V1__CreateVirtualClusterRequest *request,
                        hydra_status *status) {
    const manager *manager = creation->manager;
    if (!request->name[0]) {
        int number = 0;
        do {
            snprintf(creation->name, sizeof creation->name, "vc%d", ++number);
        } while (!check_name_is_free(manager, creation->name, request->node_count, NULL));
        return true;
    }
    if (strlen(request->name) > VIRTUAL_CLUSTER_NAME_MAX_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a virtual cluster's name has at most %d characters",
                                VIRTUAL_CLUSTER_NAME_MAX_BYTES);
    }
    snprintf(creation->name, sizeof creation->name, "%s", request->name);
    return hy_name_check(request->name, status) &&
           check_name_is_free(manager, request->name, request->node_count, status);
}

static bool check_room(const manager *manager, int64_t owner, int32_t node_count,
                       hydra_status *status) {
    if (node_count < 1 || node_count > VIRTUAL_CLUSTER_MAX_NODES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a virtual cluster has from 1 to %d nodes",
                                VIRTUAL_CLUSTER_MAX_NODES);
    }
    int count = 0;
    int own_count = 0;
    for (const creation *each = LIST_FIRST(&manager->creations); each;
         each = LIST_NEXT(each, link)) {
        count++;
        own_count += access_user(each->call->base) == owner;
    }
    for (size_t i = 0; i < manager->job_count; i++) {
        const job *job = manager->jobs[i];
        count += job->virtual_cluster != NULL;
        own_count += job->virtual_cluster && job->record.owner == owner;
    }
    return (count < MOST_VIRTUAL_CLUSTERS && own_count < MOST_VIRTUAL_CLUSTERS_PER_USER) ||
           hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                            "there may be %d virtual clusters, and %d of them yours: remove one",
                            MOST_VIRTUAL_CLUSTERS, MOST_VIRTUAL_CLUSTERS_PER_USER);
}

static void reply_with_cluster(manager *manager, hydra_v1_guests_create_virtual_cluster_call *call,
                               int64_t id) {
    job *job = jobs_find(manager, id);
    if (!job || !job->virtual_cluster) {
        hydra_call_fail(call->base, HYDRA_ALREADY_EXISTS,
                        "that request made job %" PRId64 ", which is not a virtual cluster now",
                        id);
        return;
    }
    cluster_view view;
    view_cluster(job, &view);
    hydra_v1_guests_create_virtual_cluster_reply(call, &view.message);
    free(view.message.nodes);
}

static void on_submitted(const job_record *job, const hydra_status *status, void *context) {
    creation *creation = context;
    if (job) {
        reply_with_cluster(creation->manager, creation->call, job->id);
    } else {
        fail_call(creation->call->base, status);
    }
    LIST_REMOVE(creation, link);
    free(creation);
}

static void submit_guests(creation *creation, const Hydra__V1__CreateVirtualClusterRequest *request,
                          request_key key) {
    ProtobufCBinaryData program = text_as_bytes("hydra-node");
    Hydra__V1__Process process = HYDRA__V1__PROCESS__INIT;
    process.arguments = &program;
    process.n_arguments = 1;
    Hydra__V1__IndexRange numbers = HYDRA__V1__INDEX_RANGE__INIT;
    numbers.first = 1;
    numbers.last = request->node_count;
    Hydra__V1__Image image = HYDRA__V1__IMAGE__INIT;
    image.name = request->image;

    Hydra__V1__JobSpec spec = HYDRA__V1__JOB_SPEC__INIT;
    spec.process = &process;
    spec.verbatim = true;
    spec.array = (Hydra__V1__IndexRange *[]){&numbers};
    spec.n_array = 1;
    spec.name = format_text("virtual cluster %s", creation->name);
    spec.retries = GUEST_RESTARTS;
    spec.max_node_losses = MOST_NODE_LOSSES;
    spec.requirements = request->requirements;
    spec.project = request->project;
    spec.reservation = request->reservation;
    spec.image = &image;
    LIST_INSERT_HEAD(&creation->manager->creations, creation, link);
    submit_spec(creation->manager, creation->call->base,
                (submission){.spec = &spec, .virtual_cluster = creation->name, .key = key},
                on_submitted, creation);
    free(spec.name);
}

void handle_create_virtual_cluster(hydra_v1_guests_create_virtual_cluster_call *call,
                                   const Hydra__V1__CreateVirtualClusterRequest *request,
                                   void *state) {
    manager *manager = state;
    request_key key;
    job_record earlier;
    if (!accept_request_id(call->base, request->request_id, &key)) {
        return;
    }
    if (store_find_job(manager->store, key, &earlier, NULL)) {
        reply_with_cluster(manager, call, earlier.id);
        return;
    }
    creation *made = allocate(1, sizeof *made);
    *made = (creation){.manager = manager, .call = call};
    hydra_status status;
    if (check_room(manager, key.caller, request->node_count, &status) &&
        choose_name(made, request, &status)) {
        submit_guests(made, request, key);
    } else {
        fail_call(call->base, &status);
        free(made);
    }
}

/* ---- Removing ---- */

typedef struct removal {
    manager *manager;
    hydra_v1_guests_remove_virtual_cluster_call *call;
    int64_t job;
} removal;

static void finish_removal(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    removal *removal = context;
    Hydra__V1__RemoveVirtualClusterResponse reply =
        HYDRA__V1__REMOVE_VIRTUAL_CLUSTER_RESPONSE__INIT;
    if (status->code == HYDRA_OK) {
        hydra_v1_guests_remove_virtual_cluster_reply(removal->call, &reply);
    } else {
        fail_call(removal->call->base, status);
    }
    free(removal);
}

/* The job's end revokes its nodes. The reply waits for that, so that their names are free. */
static void on_cancelled(const hydra_status *written, int64_t id, void *context) {
    removal *removal = context;
    hydra_status status = *written;
    job_record record;
    if (status.code == HYDRA_OK &&
        jobs_refresh(removal->manager, removal->job, false, &record, &status)) {
        store_revoke_fallbacks(removal->manager->store, 0, finish_removal, removal);
    } else {
        finish_removal(&status, id, removal);
    }
}

void handle_remove_virtual_cluster(hydra_v1_guests_remove_virtual_cluster_call *call,
                                   const Hydra__V1__RemoveVirtualClusterRequest *request,
                                   void *state) {
    manager *manager = state;
    const job *job = virtual_clusters_find(manager, request->name);
    if (!job || !access_may_act_for(manager, call->base, job->record.owner)) {
        hydra_call_fail(call->base, HYDRA_NOT_FOUND,
                        "you have no virtual cluster of that name; see \"hydractl vcluster list\"");
        return;
    }
    removal *begun = allocate(1, sizeof *begun);
    *begun = (removal){manager, call, job->record.id};
    char *running = meter_list_running(job);
    store_cancel_job(manager->store, job->record.id, running, on_cancelled, begun);
    free(running);
}
