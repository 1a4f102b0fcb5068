/* One line of PMI-1, by which MPICH talks to whatever started it: "cmd=put key=K value=V". */
#ifndef HYDRA_NODE_RANKS_LAUNCHER_PMI_REQUEST_H
#define HYDRA_NODE_RANKS_LAUNCHER_PMI_REQUEST_H

#include <hydra/status.h>

#define PMI_MAX_LINE_BYTES 2048
#define PMI_MAX_FIELDS 16

/* Its first field is the command. It points into itself, so it must not be copied. */
typedef struct pmi_request {
    char text[PMI_MAX_LINE_BYTES + 1];
    struct {
        const char *name;
        const char *value;
    } fields[PMI_MAX_FIELDS];
    size_t count;
} pmi_request;

/* `line` is without its newline. */
bool pmi_request_parse(pmi_request *request, const char *line, size_t size_bytes,
                       hydra_status *status);

/* NULL if there is no such field. */
const char *pmi_request_field(const pmi_request *request, const char *name);

#endif
