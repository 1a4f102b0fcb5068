/* gRPC's reflection service, through which clients learn a server's services and types. */
#ifndef HYDRA_REFLECTION_REFLECTION_H
#define HYDRA_REFLECTION_REFLECTION_H

#include <hydra/server.h>

/* Adds versions v1 and v1alpha. They hold no memory between requests. */
bool hy_reflection_serve(hydra_server *server, hydra_status *status);

#endif
