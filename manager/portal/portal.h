/* The web portal: the files in web/, its certificate, and the Portal service. */
#ifndef HYDRA_MANAGER_PORTAL_H
#define HYDRA_MANAGER_PORTAL_H

#include <hydra/schema.h>

#include "hydra/v1/portal.hydra.h"
#include "manager/manager.h"

typedef struct portal {
    const char *certificate_file; /* the administrator's own, or NULL */
    const char *key_file;
    char *own_name;       /* the host that this certificate is for, or NULL */
    hydra_tls *tls;       /* NULL if the manager serves no HTTP */
    hydra_schema *schema; /* NULL until it is first needed */
} portal;

/* ---- portal.c ---- */

/* Before the server is made. Destroy the portal even if it fails. */
bool portal_start(manager *manager, const manager_options *options, hydra_status *status);
void portal_serve(manager *manager);
void portal_destroy(portal *portal);

/* ---- pages.c ---- */

/* The server's `get_page`. */
bool portal_get_page(const char *path, hydra_page *page, void *context);

/* ---- certificate.c ---- */

/* Reads the administrator's certificate again, or replaces the portal's own if that is due. */
bool portal_load_certificate(manager *manager, hydra_status *status);

/* The same, if the manager serves HTTP. */
bool portal_renew_certificate(manager *manager, hydra_status *status);

/* ---- uploads.c: these block ---- */

void handle_put_piece(hydra_v1_portal_put_piece_call *call,
                      const Hydra__V1__PutPieceRequest *request, void *state);
void handle_pack_files(hydra_v1_portal_pack_files_call *call,
                       const Hydra__V1__PackFilesRequest *request, void *state);

#endif
