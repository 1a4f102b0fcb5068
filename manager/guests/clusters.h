/*
 * Virtual clusters. Each is a job whose tasks are guests that join as nodes. Their owner controls
 * those nodes wholly, so they get nothing of anyone else's, and what they report is not relied on.
 */
#ifndef HYDRA_MANAGER_GUESTS_CLUSTERS_H
#define HYDRA_MANAGER_GUESTS_CLUSTERS_H

#include "manager/task.h"

#define MOST_VIRTUAL_CLUSTERS 256
#define MOST_VIRTUAL_CLUSTERS_PER_USER 16
#define VIRTUAL_CLUSTER_MAX_NODES 256
#define VIRTUAL_CLUSTER_NAME_MAX_BYTES 48

typedef struct virtual_cluster {
    char *label;
    char *token; /* with which its guests join; NULL until one is on disk */
    struct event *token_timer;
} virtual_cluster;

/* NULL unless the job is one. */
virtual_cluster *virtual_cluster_create(job *job);

/* Accepts NULL. */
void virtual_cluster_destroy(virtual_cluster *cluster);

/* The active one of this name, or NULL. */
job *virtual_clusters_find(const manager *manager, const char *name);

/* For free(). `number` counts from 1. */
char *virtual_node_name(const char *cluster, int64_t number);

/*
 * For a guest that asks to join with this key: checks its name, and removes the node that an
 * earlier life of that guest left behind.
 */
bool virtual_cluster_admit(const job *job, const char *name, const digest *key,
                           hydra_status *status);

/* For a new node that has a job's credential: tells a guest from the machine of a job's client. */
void virtual_clusters_recognise(node *node, int64_t job);

/* If the task's guest is a node, lets that keep its tasks while it is on its way. */
void virtual_cluster_note_move(const task *task);

#endif
