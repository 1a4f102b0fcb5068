/* Showing an exec's events: output as it comes or merged at the end, and then the failures. */
#ifndef HYDRACTL_NODES_EXEC_VIEW_H
#define HYDRACTL_NODES_EXEC_VIEW_H

#include "hydra/v1/management.pb-c.h"
#include "hydractl/command.h"

// clang-format off
#define EXEC_VIEW_FLAGS \
    {"merge", 'b', NULL, "wait, and print identical output once"}, \
    {"no-labels", 'N', NULL, "leave out the nodes' names"}
// clang-format on

typedef struct exec_view exec_view;

exec_view *exec_view_create(bool labels, bool merges, hydra_status *status);
bool exec_view_show(exec_view *view, const Hydra__V1__ExecEvent *event, hydra_status *status);

/* Prints what is left and frees the view. The result is EXIT_OK if no node failed. */
exit_status exec_view_close(exec_view *view);

#endif
