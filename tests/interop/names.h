/* Short names for gRPC's test service and its messages. */
#ifndef HYDRA_TESTS_INTEROP_NAMES_H
#define HYDRA_TESTS_INTEROP_NAMES_H

#include "grpc/testing/test.hydra.h"

#define TEST(name) grpc_testing_test_service_##name

#define ECHO_HEADER "x-grpc-test-echo-initial"
#define ECHO_TRAILER "x-grpc-test-echo-trailing-bin"

typedef Grpc__Testing__Empty empty;
typedef Grpc__Testing__Payload payload;
typedef Grpc__Testing__BoolValue bool_value;
typedef Grpc__Testing__EchoStatus echo_status;
typedef Grpc__Testing__ResponseParameters response_parameters;
typedef Grpc__Testing__SimpleRequest simple_request;
typedef Grpc__Testing__SimpleResponse simple_response;
typedef Grpc__Testing__StreamingInputCallRequest input_request;
typedef Grpc__Testing__StreamingInputCallResponse input_response;
typedef Grpc__Testing__StreamingOutputCallRequest output_request;
typedef Grpc__Testing__StreamingOutputCallResponse output_response;

#endif
