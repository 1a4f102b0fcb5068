/* Calls to the Debugging service that several commands make. */
#include "hydractl/debug/calls.h"

#define PATIENCE_MS 180000

const hydra_call_options debug_call = {.timeout_ms = PATIENCE_MS};

Hydra__V1__Messages *ask_for_messages(const job_session *job, hydra_status *status) {
    Hydra__V1__GetMessagesRequest request = HYDRA__V1__GET_MESSAGES_REQUEST__INIT;
    request.job_id = job->id;
    return hydra_v1_debugging_get_messages(job->channel, &request, &debug_call, status);
}

Hydra__V1__ListSourcesResponse *ask_for_sources(const job_session *job, hydra_status *status) {
    Hydra__V1__ListSourcesRequest request = HYDRA__V1__LIST_SOURCES_REQUEST__INIT;
    request.job_id = job->id;
    return hydra_v1_debugging_list_sources(job->channel, &request, &debug_call, status);
}
