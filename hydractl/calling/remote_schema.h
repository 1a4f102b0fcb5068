/* Learning a server's services and types through reflection. Any thread. */
#ifndef HYDRACTL_CALLING_REMOTE_SCHEMA_H
#define HYDRACTL_CALLING_REMOTE_SCHEMA_H

#include <hydra/schema.h>

#include "hydractl/calling/remote.h"

typedef struct service_list {
    const char **names; /* sorted */
    size_t count;
    void *response; /* holds the names */
} service_list;

/* Free the list whether or not it succeeds. */
bool remote_list_services(const remote *remote, service_list *list, hydra_status *status);
void service_list_free(service_list *list);

/* The schema that defines `symbol`, for hydra_schema_destroy(). NULL, with HYDRA_NOT_FOUND if none.
 */
hydra_schema *remote_fetch_schema(const remote *remote, const char *symbol, hydra_status *status);

#endif
