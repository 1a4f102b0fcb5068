/* What the reflection and health services need to know about a server. */
#ifndef HYDRA_CORE_SERVICES_H
#define HYDRA_CORE_SERVICES_H

#include <hydra/stub.h>

/* The services of the server that a handler's call came to, as added; NULL past the last. */
const hydra_service *hy_call_service_at(const hydra_call *call, size_t index);

#endif
