/* The nodes' gauges, in Prometheus's text format. */
#include "manager/metrics.h"

#include <math.h>
#include <stdio.h>

#include "cluster/program/memory.h"
#include "manager/nodes.h"

#define PREFIX "hydra_node_"

/* No gauge is begun after this much, so that the answer stays within the limit for a message. */
#define ENOUGH_BYTES (12L * 1024 * 1024)

/* A node's name holds nothing that a label would have to escape. */
static void write_gauge(FILE *stream, gauge gauge, node **nodes, const gauges *all, size_t count) {
    const char *name = gauge_names[gauge].name;
    if (ftell(stream) > ENOUGH_BYTES && gauge != GAUGE_UP) {
        fprintf(stream, "# " PREFIX "%s is left out, for lack of room.\n", name);
        return;
    }
    fprintf(stream, "# HELP " PREFIX "%s %s.\n# TYPE " PREFIX "%s gauge\n", name,
            gauge_names[gauge].description, name);
    for (size_t i = 0; i < count; i++) {
        if (!isnan(all[i].values[gauge])) {
            fprintf(stream, PREFIX "%s{node=\"%s\"} %.15g\n", name, nodes[i]->name,
                    all[i].values[gauge]);
        }
    }
}

char *metrics_write(void *context) {
    size_t count;
    node **nodes = nodes_by_name(context, &count);
    gauges *all = allocate(count, sizeof *all);
    for (size_t i = 0; i < count; i++) {
        all[i] = gauges_read(nodes[i]);
    }
    char *text;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));
    for (gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        write_gauge(stream, gauge, nodes, all, count);
    }
    fclose(stream);
    free(all);
    free(nodes);
    return text;
}
