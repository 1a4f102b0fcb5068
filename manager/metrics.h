/* The nodes' gauges, in Prometheus's text format. */
#ifndef HYDRA_MANAGER_METRICS_H
#define HYDRA_MANAGER_METRICS_H

/* For hydra_server_options.metrics, with the manager as its context. */
char *metrics_write(void *context);

#endif
