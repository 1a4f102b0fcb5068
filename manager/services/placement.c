/* The Placement service: its rules, and invitations to a client's machine. */
#include <inttypes.h>
#include <string.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/jobs.h"
#include "manager/placing/fallback.h"
#include "manager/placing/rules.h"
#include "manager/services/services.h"

/* ---- Rules ---- */

static void get_rules(hydra_v1_placement_get_rules_call *call,
                      const Hydra__V1__GetRulesRequest *request, void *state) {
    (void)request;
    const manager *manager = state;
    hydra_v1_placement_get_rules_reply(call, manager->rules->message);
}

/* The result borrows from both. Free its `classes`. */
static Hydra__V1__Rules apply(const Hydra__V1__Rules *old,
                              const Hydra__V1__ChangeRulesRequest *request) {
    Hydra__V1__Rules made = *old;
    made.policy = request->policy ? request->policy : old->policy;
    if (request->n_subgroups > 0) {
        made.subgroups = request->subgroups;
        made.n_subgroups = request->n_subgroups;
    }
    made.classes = allocate(old->n_classes + 1, sizeof(Hydra__V1__JobClass *));
    made.n_classes = 0;
    for (size_t i = 0; i < old->n_classes; i++) {
        if (strcmp(old->classes[i]->name, request->removed_class) != 0) {
            made.classes[made.n_classes++] = old->classes[i];
        }
    }
    if (request->added_class) {
        int place = find_class(&made, request->added_class->name);
        made.classes[place == NO_CLASS ? made.n_classes++ : (size_t)place] = request->added_class;
    }
    return made;
}

typedef struct pending {
    manager *manager;
    hydra_v1_placement_change_rules_call *call;
} pending;

static void on_saved(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    pending *pending = context;
    manager *manager = pending->manager;
    hydra_status status = *written;
    manager->rules->is_changing = false;
    if (written->code == HYDRA_OK && rules_load(manager, &status)) {
        log_info("credential %" PRId64 " changed the rules for placement",
                 access_caller(pending->call->base));
        hydra_v1_placement_change_rules_reply(pending->call, manager->rules->message);
    } else {
        fail_call(pending->call->base, &status);
    }
    free(pending);
}

static bool check_change(const rules *rules, const Hydra__V1__ChangeRulesRequest *request,
                         hydra_status *status) {
    if (rules->is_changing) {
        return hydra_status_set(status, HYDRA_ABORTED,
                                "another change to the rules is being written: try again");
    }
    return !request->removed_class[0] ||
           find_class(rules->message, request->removed_class) != NO_CLASS ||
           hydra_status_set(status, HYDRA_NOT_FOUND,
                            "there is no class %.64s: see \"hydractl class list\"",
                            request->removed_class);
}

static void change_rules(hydra_v1_placement_change_rules_call *call,
                         const Hydra__V1__ChangeRulesRequest *request, void *state) {
    manager *manager = state;
    hydra_status status;
    Hydra__V1__Rules changed = apply(manager->rules->message, request);
    if (check_change(manager->rules, request, &status) && rules_check(&changed, &status)) {
        pending *pending = allocate(1, sizeof *pending);
        *pending = (struct pending){manager, call};
        manager->rules->is_changing = true;
        store_save_rules(manager->store, &changed, request->removed_class, on_saved, pending);
    } else {
        fail_call(call->base, &status);
    }
    free(changed.classes);
}

/* ---- Invitations ---- */

static void on_invited(const token *token, const credential *credential, const hydra_status *issued,
                       void *context) {
    hydra_v1_placement_invite_fallback_call *call = context;
    hydra_status status = *issued;
    char text[TOKEN_TEXT_SIZE];
    if (token && hy_token_format(token, text, &status)) {
        Hydra__V1__Invitation reply = HYDRA__V1__INVITATION__INIT;
        reply.token = text;
        reply.node = (char *)credential->name;
        hydra_v1_placement_invite_fallback_reply(call, &reply);
    } else {
        fail_call(call->base, &status);
    }
}

static void invite_fallback(hydra_v1_placement_invite_fallback_call *call,
                            const Hydra__V1__InviteFallbackRequest *request, void *state) {
    manager *manager = state;
    job_record record;
    if (!accept_job(manager, call->base, request->job_id, &record)) {
        return;
    }
    const job *job = jobs_find(manager, record.id);
    if (!job || !job->spec->local_fallback) {
        hydra_call_fail(call->base, HYDRA_FAILED_PRECONDITION, "job %" PRId64 " %s", record.id,
                        job ? "was submitted without --local-fallback" : "has ended");
    } else if (!record.is_by_administrator && record.owner != access_user(call->base)) {
        hydra_call_fail(call->base, HYDRA_PERMISSION_DENIED,
                        "job %" PRId64 " is another user's, and would run here with no sandbox",
                        record.id);
    } else {
        fallback_invite(manager, record.id, access_caller(call->base), on_invited, call);
    }
}

void placement_serve(manager *manager) {
    static const hydra_v1_placement_handlers handlers = {
        .get_rules = get_rules,
        .change_rules = change_rules,
        .rank_nodes = handle_rank_nodes,
        .explain_job = handle_explain_job,
        .invite_fallback = invite_fallback,
    };
    hydra_v1_placement_serve(manager->server, &handlers, manager);
}
