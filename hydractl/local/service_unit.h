/* A daemon as a systemd service: where its parts go, and the text of its unit. */
#ifndef HYDRACTL_LOCAL_SERVICE_UNIT_H
#define HYDRACTL_LOCAL_SERVICE_UNIT_H

#include "cluster/files.h"

/* Starts every file that hydractl may replace or remove. */
#define UNIT_MARK "# Made by \"hydractl service\". To change it, use \"systemctl edit\".\n"

#define SYSTEM_CONFIGURATION "/etc/hydra"

typedef struct service {
    bool is_node;
    bool is_system;
    bool is_packaged; /* a package has the unit, and `file` only amends it */
    const char *name; /* of the program, the unit, and a system service's account */
    path home;        /* its $HYDRA_HOME */
    path token_file;  /* where a node's token waits until it has joined */
    path file;
} service;

bool service_locate(service *service, bool is_node, bool is_system, hydra_status *status);

/* What belongs in its file, for free(). `manager` may be NULL, and NULL ends the daemon's flags. */
char *service_unit_text(const service *service, const char *manager, char *const *flags,
                        hydra_status *status);

#endif
