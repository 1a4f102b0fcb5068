/* The answer to one reflection request. */
#ifndef HYDRA_REFLECTION_ANSWER_H
#define HYDRA_REFLECTION_ANSWER_H

#include "grpc/reflection/v1/reflection.hydra.h"

typedef grpc_reflection_v1_server_reflection_server_reflection_info_call reflection_call;
typedef Grpc__Reflection__V1__ServerReflectionRequest reflection_request;

/* Sends the answer, or an error response that says why there is none. */
hydra_send_result hy_reflection_answer(reflection_call *call, const reflection_request *request);

#endif
