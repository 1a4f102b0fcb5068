/* Learning a server's services and types through reflection. Any thread. */
#ifndef HYDRACTL_REMOTE_SCHEMA_H
#define HYDRACTL_REMOTE_SCHEMA_H

#include <hydra/schema.h>

#include "hydractl/remote.h"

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

/* The same for a service. It prints why it fails, with the names that would have been right. */
hydra_schema *remote_fetch_service(const remote *remote, const char *service);

/* Each prints that the name is wrong and what there is instead, and returns EXIT_FAILED. */
exit_status report_unknown_symbol(const remote *remote, const char *kind, const char *name);
exit_status report_unknown_method(const hydra_schema *schema, const char *service,
                                  const char *method);

typedef exit_status method_command(const invocation *invocation, const remote *remote,
                                   const hydra_schema *schema, const hydra_schema_method *method);

/* Runs `body` on the method that the second argument names, or prints why there is none. */
exit_status remote_with_method(const invocation *invocation, const remote *remote,
                               method_command *body);

/* "package.Service/Method" or "package.Service.Method", in two. */
typedef struct method_name {
    char *service; /* for free() */
    const char *method;
} method_name;

/* Fails if there is no separator, or no memory. */
bool method_name_split(const char *name, method_name *parts);

#endif
