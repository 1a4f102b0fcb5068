/* gRPC's health service, through which balancers and supervisors ask if a server can work. */
#ifndef HYDRA_HEALTH_HEALTH_H
#define HYDRA_HEALTH_HEALTH_H

#include <hydra/server.h>

#define HEALTH_SERVICE_NAME "grpc.health.v1.Health"

typedef struct health health;

/* Returns NULL when out of memory. It must outlive the calls that it answers. */
health *hy_health_create(void);
void hy_health_destroy(health *health);

bool hy_health_serve(health *health, hydra_server *server, hydra_status *status);

/* As hydra_server_set_health(). */
bool hy_health_set(health *health, const char *service, bool is_serving);

/* Makes every service NOT_SERVING for good, tells the watchers, and ends their calls. */
void hy_health_stop(health *health);

#endif
