/* One copy to or from one node. These block, and any number of threads may use one channel. */
#ifndef HYDRACTL_NODES_NODE_COPY_H
#define HYDRACTL_NODES_NODE_COPY_H

#include <hydra/channel.h>

typedef struct node_route {
    hydra_channel *manager;
    hydra_canceller *canceller;
    const char *node;
} node_route;

/* `target` is the path that the copy itself gets, and not a directory to put it in. */
bool copy_to_node(const node_route *route, const char *source, const char *target,
                  hydra_status *status);
bool copy_from_node(const node_route *route, const char *source, const char *target,
                    hydra_status *status);

bool node_has_directory(const node_route *route, const char *path, bool *has, hydra_status *status);

/* A path's last component, for free(). It is "." where that is not a name, as for "/" and "..". */
char *last_component(const char *path);

#endif
