/* Calls to the Debugging service that several commands make. */
#ifndef HYDRACTL_DEBUG_CALLS_H
#define HYDRACTL_DEBUG_CALLS_H

#include "hydra/v1/debugging.hydra.h"
#include "hydractl/jobs/job_session.h"

/* Waiting for a node's gdbs can take longer than `prompt_call` allows. */
extern const hydra_call_options debug_call;

/* For hydra_message_free(), or NULL. */
Hydra__V1__Messages *ask_for_messages(const job_session *job, hydra_status *status);
Hydra__V1__ListSourcesResponse *ask_for_sources(const job_session *job, hydra_status *status);

#endif
