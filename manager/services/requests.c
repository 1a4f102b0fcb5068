/* Checks and replies that handlers share. */
#include <inttypes.h>
#include <string.h>

#include "manager/access.h"
#include "manager/services/services.h"

void fail_call(hydra_call *call, const hydra_status *status) {
    hydra_call_fail(call, status->code, "%s", status->message);
}

bool accept_request_id(hydra_call *call, const char *id, request_key *key) {
    if (strlen(id) > REQUEST_ID_MAX_BYTES) {
        hydra_call_fail(call, HYDRA_INVALID_ARGUMENT, "request_id is longer than %d bytes",
                        REQUEST_ID_MAX_BYTES);
        return false;
    }
    *key = (request_key){access_user(call), id};
    return true;
}

void finish_call(hydra_call *call, const hydra_status *status) {
    if (status->code == HYDRA_OK) {
        hydra_call_finish(call);
    } else {
        fail_call(call, status);
    }
}

void reply_or_fail(hydra_call *call, void *reply, const hydra_status *status) {
    if (reply) {
        hydra_stub_reply(call, reply);
    } else {
        fail_call(call, status);
    }
    hydra_message_free(reply);
}

void reply_with_list(hydra_call *call, bool ok, const ProtobufCMessage *reply, message_list *list,
                     const hydra_status *status) {
    if (ok) {
        hydra_stub_reply(call, reply);
    } else {
        fail_call(call, status);
    }
    message_list_free(list);
}

bool find_visible_job(manager *manager, const hydra_call *call, int64_t id, job_record *job,
                      hydra_status *status) {
    bool found = store_get_job(manager->store, id, job, status);
    if (found && access_may_see(manager, call, job->owner, job->project)) {
        return true;
    }
    return (found || status->code == HYDRA_NOT_FOUND) &&
           hydra_status_set(status, HYDRA_NOT_FOUND, "you have no job %" PRId64, id);
}

bool find_callers_job(manager *manager, const hydra_call *call, int64_t id, job_record *job,
                      hydra_status *status) {
    return find_visible_job(manager, call, id, job, status) &&
           (access_may_act_for(manager, call, job->owner) ||
            hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                             "job %" PRId64 " is in your project, but is not yours: ask its user "
                             "or an administrator",
                             id));
}

bool accept_visible_job(manager *manager, hydra_call *call, int64_t id, job_record *job) {
    hydra_status status;
    bool found = find_visible_job(manager, call, id, job, &status);
    if (!found) {
        fail_call(call, &status);
    }
    return found;
}

bool accept_job(manager *manager, hydra_call *call, int64_t id, job_record *job) {
    hydra_status status;
    bool found = find_callers_job(manager, call, id, job, &status);
    if (!found) {
        fail_call(call, &status);
    }
    return found;
}
