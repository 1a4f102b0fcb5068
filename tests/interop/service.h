/* grpc.testing.TestService, with the server features of gRPC's interop descriptions. */
#ifndef HYDRA_TESTS_INTEROP_SERVICE_H
#define HYDRA_TESTS_INTEROP_SERVICE_H

#include <hydra/server.h>

void test_service_serve(hydra_server *server);

#endif
