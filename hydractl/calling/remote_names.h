/* Finding the service or method that a user names, and saying what there is instead. */
#ifndef HYDRACTL_CALLING_REMOTE_NAMES_H
#define HYDRACTL_CALLING_REMOTE_NAMES_H

#include "hydractl/calling/remote_schema.h"

/* As remote_fetch_schema(). It prints why it fails, with the names that would have been right. */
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

/* Fails if there is no separator. */
bool method_name_split(const char *name, method_name *parts);

#endif
