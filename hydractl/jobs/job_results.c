/* Going through a job's recorded results, a page at a time. */
#include "hydractl/jobs/job_results.h"

#include "hydractl/manager.h"

static Hydra__V1__ListResultsResponse *
get_page(job_session *session, const Hydra__V1__ListResultsRequest *request, hydra_status *status) {
    Hydra__V1__ListResultsResponse *page;
    int failures = 0;
    do {
        page = hydra_v1_computation_list_results(session->channel, request, &prompt_call, status);
    } while (job_session_should_retry(session, status, &failures));
    return page;
}

bool job_visit_results(job_session *session, bool only_failed, result_visitor *visit, void *context,
                       hydra_status *status) {
    Hydra__V1__ListResultsRequest request = HYDRA__V1__LIST_RESULTS_REQUEST__INIT;
    request.job_id = session->id;
    request.only_failed = only_failed;
    bool ok = true;
    for (bool has_more = true; ok && has_more;) {
        Hydra__V1__ListResultsResponse *page = get_page(session, &request, status);
        ok = page != NULL;
        for (size_t i = 0; ok && i < page->n_results; i++) {
            ok = visit(page->results[i], context, status);
            request.after_task = page->results[i]->task;
        }
        has_more = ok && page->has_more;
        hydra_message_free(page);
    }
    return ok;
}
