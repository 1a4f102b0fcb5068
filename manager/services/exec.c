/* Exec and ExecWithInput: each notes on disk that a process is to run, and then runs it on the
 * chosen nodes. */
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "manager/node_choice.h"
#include "manager/services/fan_out.h"
#include "manager/services/services.h"

#define SHOWN_COMMAND_SIZE 200

typedef struct exec {
    manager *manager;
    hydra_call *call;
    event_sender *send;
    Hydra__V1__ExecRequest *request; /* the first; NULL until it comes */
    fan_out *fan_out;                /* NULL until then too, or if the call was refused */
    bool is_refused;
} exec;

static void refuse(exec *exec, hydra_code code, const char *reason) {
    if (!exec->is_refused) {
        exec->is_refused = true;
        hydra_call_fail(exec->call, code, "%s", reason);
    }
}

static void on_recorded(const hydra_status *status, int64_t id, void *context) {
    exec *exec = context;
    const Hydra__V1__ExecRequest *request = exec->request;
    if (status->code != HYDRA_OK) {
        refuse(exec, status->code,
               status->code == HYDRA_ALREADY_EXISTS
                   ? "this request_id has been used, and an exec runs at most once"
                   : status->message);
    } else if (request->detach) {
        Hydra__V1__DetachedOrder order = HYDRA__V1__DETACHED_ORDER__INIT;
        order.id = id;
        order.action = HYDRA__V1__DETACHED_ACTION__START;
        order.process = request->process;
        fan_out_tend(exec->fan_out, &order);
    } else {
        Hydra__V1__RunRequest run = HYDRA__V1__RUN_REQUEST__INIT;
        run.process = request->process;
        run.takes_input = request->takes_input;
        run.terminal = request->terminal;
        run.input = request->input;
        fan_out_run(exec->fan_out, &run);
    }
}

static void show_command(const Hydra__V1__Process *process, char text[SHOWN_COMMAND_SIZE]) {
    char joined[2 * SHOWN_COMMAND_SIZE] = "";
    for (size_t i = 0, used = 0; i < process->n_arguments && used < sizeof joined; i++) {
        ProtobufCBinaryData word = process->arguments[i];
        used += (size_t)snprintf(joined + used, sizeof joined - used, "%s%.*s", i > 0 ? " " : "",
                                 (int)word.len, word.len > 0 ? (const char *)word.data : "");
    }
    escape_text(joined, text, SHOWN_COMMAND_SIZE);
}

static void record(exec *exec, request_key key, const hydra_nodeset *names) {
    char command[SHOWN_COMMAND_SIZE];
    show_command(exec->request->process, command);
    char *nodes = must(hydra_nodeset_fold(names));
    detached_exec detached = {.nodes = nodes, .command = command};
    store_add_exec(exec->manager->store, key, exec->request->detach ? &detached : NULL, on_recorded,
                   exec);
    free(nodes);
}

static bool check_request(const Hydra__V1__ExecRequest *request, hydra_status *status) {
    if (request->detach && (request->takes_input || request->terminal || request->input)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a detached process has no input or terminal");
    }
    return process_check(request->process, status);
}

static void begin(exec *exec, const Hydra__V1__ExecRequest *request) {
    hydra_call *call = exec->call;
    request_key key;
    if (!accept_request_id(call, request->request_id, &key)) {
        exec->is_refused = true;
        return;
    }
    hydra_status status;
    hydra_nodeset *names = check_request(request, &status)
                               ? choose_names(exec->manager, request->choice, &status)
                               : NULL;
    if (!names) {
        refuse(exec, status.code, status.message);
        return;
    }
    exec->request = copy_message(&request->base);
    exec->fan_out = fan_out_create(exec->manager, call, exec->send, names);
    hydra_call_pause(call);
    record(exec, key, names);
}

static exec *create(manager *manager, hydra_call *call, event_sender *send) {
    exec *exec = allocate(1, sizeof *exec);
    *exec = (struct exec){.manager = manager, .call = call, .send = send};
    return exec;
}

static void end_input(exec *exec) {
    if (exec->fan_out) {
        fan_out_end_input(exec->fan_out);
    } else {
        refuse(exec, HYDRA_INVALID_ARGUMENT, "an exec needs a request");
    }
}

static void cancel(exec *exec, const hydra_status *reason) {
    if (exec->fan_out) {
        fan_out_cancel(exec->fan_out);
    } else {
        refuse(exec, reason->code, reason->message);
    }
}

static void destroy(exec *exec) {
    fan_out_destroy(exec->fan_out);
    hydra_message_free(exec->request);
    free(exec);
}

/* ---- Exec ---- */

static hydra_send_result send_plain(hydra_call *call, const Hydra__V1__ExecEvent *event) {
    return hydra_v1_management_exec_send((hydra_v1_management_exec_call *)call, event);
}

static void on_plain_writable(hydra_v1_management_exec_call *call, void *context) {
    (void)call;
    fan_out_advance(((exec *)context)->fan_out);
}

static void on_plain_cancelled(hydra_v1_management_exec_call *call, const hydra_status *reason,
                               void *context) {
    (void)call;
    cancel(context, reason);
}

static void on_plain_done(hydra_v1_management_exec_call *call, void *context) {
    (void)call;
    destroy(context);
}

void handle_exec(hydra_v1_management_exec_call *call, const Hydra__V1__ExecRequest *request,
                 void *state) {
    static const hydra_v1_management_exec_events events = {
        .writable = on_plain_writable, .cancelled = on_plain_cancelled, .done = on_plain_done};
    exec *exec = create(state, call->base, send_plain);
    hydra_v1_management_exec_listen(call, &events, exec);
    begin(exec, request);
    end_input(exec);
}

/* ---- ExecWithInput ---- */

typedef hydra_v1_management_exec_with_input_call fed_call;

static hydra_send_result send_fed(hydra_call *call, const Hydra__V1__ExecEvent *event) {
    return hydra_v1_management_exec_with_input_send((fed_call *)call, event);
}

static void on_request(fed_call *call, const Hydra__V1__ExecRequest *request, void *context) {
    (void)call;
    exec *exec = context;
    if (exec->is_refused) {
        return;
    }
    if (!exec->request) {
        begin(exec, request);
    } else if (request->input) {
        fan_out_add_input(exec->fan_out, request->input);
    }
}

static void on_requests_ended(fed_call *call, void *context) {
    (void)call;
    end_input(context);
}

static void on_fed_writable(fed_call *call, void *context) {
    (void)call;
    fan_out_advance(((exec *)context)->fan_out);
}

static void on_fed_cancelled(fed_call *call, const hydra_status *reason, void *context) {
    (void)call;
    cancel(context, reason);
}

static void on_fed_done(fed_call *call, void *context) {
    (void)call;
    destroy(context);
}

void handle_exec_with_input(fed_call *call, void *state) {
    static const hydra_v1_management_exec_with_input_events events = {
        .message = on_request,
        .end = on_requests_ended,
        .writable = on_fed_writable,
        .cancelled = on_fed_cancelled,
        .done = on_fed_done,
    };
    hydra_v1_management_exec_with_input_listen(call, &events, create(state, call->base, send_fed));
}
