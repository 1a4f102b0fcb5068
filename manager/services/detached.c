/* Management's methods for detached runs. The store says where each went; the nodes know the rest.
 */
#include <inttypes.h>

#include "cluster/program/memory.h"
#include "cluster/program/name_list.h"
#include "hydra/v1/node.hydra.h"
#include "manager/node_choice.h"
#include "manager/services/fan_out.h"
#include "manager/services/services.h"

#define LISTED_RUNS 100
#define ANSWER_TIMEOUT_MS 10000

/* ---- TendDetached ---- */

static hydra_send_result send_event(hydra_call *call, const Hydra__V1__ExecEvent *event) {
    return hydra_v1_management_tend_detached_send((hydra_v1_management_tend_detached_call *)call,
                                                  event);
}

static void on_writable(hydra_v1_management_tend_detached_call *call, void *context) {
    (void)call;
    fan_out_advance(context);
}

static void on_cancelled(hydra_v1_management_tend_detached_call *call, const hydra_status *reason,
                         void *context) {
    (void)call;
    (void)reason;
    fan_out_cancel(context);
}

static void on_done(hydra_v1_management_tend_detached_call *call, void *context) {
    (void)call;
    fan_out_destroy(context);
}

static bool find_run(manager *manager, int64_t id, detached_exec *run, hydra_status *status) {
    bool is_found = store_newest_detached(manager->store, id, run, status);
    if (is_found && run->id == id) {
        return true;
    }
    if (is_found) {
        detached_exec_free(run);
    }
    if (is_found || status->code == HYDRA_NOT_FOUND) {
        hydra_status_set(status, HYDRA_NOT_FOUND,
                         "there is no detached run %" PRId64 ": see \"hydractl detached list\"",
                         id);
    }
    return false;
}

static hydra_nodeset *names_to_tend(manager *manager, const Hydra__V1__TendDetachedRequest *request,
                                    hydra_status *status) {
    if (request->action != HYDRA__V1__DETACHED_ACTION__READ &&
        request->action != HYDRA__V1__DETACHED_ACTION__FOLLOW &&
        request->action != HYDRA__V1__DETACHED_ACTION__END) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "action must be READ, FOLLOW or END");
        return NULL;
    }
    detached_exec run;
    if (!find_run(manager, request->id, &run, status)) {
        return NULL;
    }
    Hydra__V1__NodeChoice choice = HYDRA__V1__NODE_CHOICE__INIT;
    choice.nodes = request->nodes[0] ? request->nodes : run.nodes;
    hydra_nodeset *names = choose_names(manager, &choice, status);
    detached_exec_free(&run);
    return names;
}

void handle_tend_detached(hydra_v1_management_tend_detached_call *call,
                          const Hydra__V1__TendDetachedRequest *request, void *state) {
    static const hydra_v1_management_tend_detached_events events = {
        .writable = on_writable, .cancelled = on_cancelled, .done = on_done};
    hydra_status status;
    hydra_nodeset *names = names_to_tend(state, request, &status);
    if (!names) {
        fail_call(call->base, &status);
        return;
    }
    fan_out *fan_out = fan_out_create(state, call->base, send_event, names);
    hydra_v1_management_tend_detached_listen(call, &events, fan_out);
    Hydra__V1__DetachedOrder order = HYDRA__V1__DETACHED_ORDER__INIT;
    order.id = request->id;
    order.action = request->action;
    fan_out_tend(fan_out, &order);
}

/* ---- ListDetached ---- */

typedef enum run_state {
    RUNNING,
    SUCCEEDED,
    FAILED,
    RUN_STATE_COUNT,
} run_state;

typedef struct listed_run {
    detached_exec record;
    name_list nodes[RUN_STATE_COUNT];
} listed_run;

/* A ListDetached call that waits for the nodes. */
typedef struct survey {
    hydra_v1_management_list_detached_call *call;
    listed_run runs[LISTED_RUNS]; /* newest first */
    size_t run_count;
    size_t awaited_count;
} survey;

typedef struct question {
    survey *survey;
    const node *node;
} question;

/* For hydra_message_free(). It frees what the run holds. */
static Hydra__V1__DetachedRun *describe_run(listed_run *run) {
    char *folded[RUN_STATE_COUNT];
    hydra_nodeset *unknown = must(hydra_nodeset_create());
    bool ok = hydra_nodeset_add(unknown, run->record.nodes, NULL);
    for (int i = 0; i < RUN_STATE_COUNT; i++) {
        folded[i] = name_list_fold(&run->nodes[i]);
        ok = ok && hydra_nodeset_remove(unknown, folded[i], NULL);
    }
    Hydra__V1__DetachedRun description = HYDRA__V1__DETACHED_RUN__INIT;
    description.id = run->record.id;
    description.created_ms = run->record.created_ms;
    description.command = run->record.command;
    description.running = folded[RUNNING];
    description.succeeded = folded[SUCCEEDED];
    description.failed = folded[FAILED];
    description.unknown = must(hydra_nodeset_fold(unknown));
    Hydra__V1__DetachedRun *copy = copy_message(&description.base);

    free(description.unknown);
    hydra_nodeset_destroy(unknown);
    for (int i = 0; i < RUN_STATE_COUNT; i++) {
        free(folded[i]);
    }
    detached_exec_free(&run->record);
    return copy;
}

static void stop_awaiting_one(survey *survey) {
    if (--survey->awaited_count > 0) {
        return;
    }
    Hydra__V1__DetachedRun *runs[LISTED_RUNS];
    Hydra__V1__ListDetachedResponse reply = HYDRA__V1__LIST_DETACHED_RESPONSE__INIT;
    reply.runs = runs;
    for (; reply.n_runs < survey->run_count; reply.n_runs++) {
        runs[reply.n_runs] = describe_run(&survey->runs[reply.n_runs]);
    }
    hydra_v1_management_list_detached_reply(survey->call, &reply);
    for (size_t i = 0; i < reply.n_runs; i++) {
        hydra_message_free(runs[i]);
    }
    free(survey);
}

static void note_state(const question *question, run_state state, const int64_t *ids,
                       size_t count) {
    survey *survey = question->survey;
    for (listed_run *run = survey->runs; run < survey->runs + survey->run_count; run++) {
        size_t i = 0;
        while (i < count && ids[i] != run->record.id) {
            i++;
        }
        if (i < count) {
            name_list_add(&run->nodes[state], question->node->name);
        }
    }
}

static void on_answer(const Hydra__V1__ListRunsResponse *reply, const hydra_status *status,
                      void *context) {
    (void)status; /* a node that does not answer is listed as unknown */
    question *question = context;
    if (reply) {
        note_state(question, RUNNING, reply->running, reply->n_running);
        note_state(question, SUCCEEDED, reply->succeeded, reply->n_succeeded);
        note_state(question, FAILED, reply->failed, reply->n_failed);
    }
    stop_awaiting_one(question->survey);
    free(question);
}

static void ask(survey *survey, const node *node) {
    question *question = allocate(1, sizeof *question);
    *question = (struct question){survey, node};
    Hydra__V1__ListRunsRequest request = HYDRA__V1__LIST_RUNS_REQUEST__INIT;
    hydra_call_options options = {.timeout_ms = ANSWER_TIMEOUT_MS};
    if (hydra_v1_node_detached_list_runs_async(node->channel, &request, &options, on_answer,
                                               question, NULL)) {
        survey->awaited_count++;
    } else {
        free(question);
    }
}

static bool load_runs(survey *survey, store *store, int64_t newest_id, hydra_status *status) {
    for (; survey->run_count < LISTED_RUNS; survey->run_count++) {
        detached_exec *record = &survey->runs[survey->run_count].record;
        if (!store_newest_detached(store, newest_id, record, status)) {
            return status->code == HYDRA_NOT_FOUND;
        }
        newest_id = record->id - 1;
    }
    return true;
}

void handle_list_detached(hydra_v1_management_list_detached_call *call,
                          const Hydra__V1__ListDetachedRequest *request, void *state) {
    manager *manager = state;
    survey *survey = allocate(1, sizeof *survey);
    survey->call = call;
    survey->awaited_count = 1;
    hydra_status status;
    int64_t newest_id = request->before_id > 0 ? request->before_id - 1 : INT64_MAX;
    if (!load_runs(survey, manager->store, newest_id, &status)) {
        for (size_t i = 0; i < survey->run_count; i++) {
            detached_exec_free(&survey->runs[i].record);
        }
        free(survey);
        fail_call(call->base, &status);
        return;
    }
    for (size_t i = 0; survey->run_count > 0 && i < manager->node_count; i++) {
        if (manager->nodes[i]->channel) {
            ask(survey, manager->nodes[i]);
        }
    }
    stop_awaiting_one(survey);
}
