/*
 * `call`: any method of any server, with JSON in and out. The main thread prints replies while a
 * second sends streamed requests, and each waits for the other end, so memory stays bounded.
 */
#include <errno.h>
#include <hydra/json.h>
#include <hydra/stub.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "hydractl/calling/remote_names.h"
#include "hydractl/calling/request_reader.h"
#include "hydractl/calling/schema_cache.h"
#include "hydractl/report.h"

typedef struct caller {
    const remote *remote;
    const hydra_schema *schema;
    const hydra_schema_method *method;
    hydra_json_options json;
    bool verbose;
    hydra_metadata *headers;
    hydra_metadata *trailers;
    hydra_call *call;
    request_reader requests; /* the sending thread's, while it runs */
} caller;

/* ---- Requests ---- */

static void *send_requests(void *context) {
    caller *caller = context;
    hydra_raw_message request;
    json_input_result result;
    while ((result = request_reader_next(&caller->requests, &request)) == JSON_INPUT_VALUE) {
        bool sent = hydra_stub_send_wait(caller->call, &request.base);
        free((void *)request.data);
        if (!sent) {
            return NULL;
        }
    }
    /* After bad input the server must not take what it has for the whole stream. */
    if (result == JSON_INPUT_FAILED) {
        hydra_call_cancel(caller->call);
    } else {
        hydra_call_close_send(caller->call);
    }
    return NULL;
}

/* ---- Replies ---- */

static void show_headers_once(caller *caller) {
    if (caller->verbose) {
        print_metadata("header", caller->headers);
        caller->verbose = false;
    }
}

static bool print_reply(caller *caller, const hydra_raw_message *reply, hydra_status *failure) {
    char *json = hydra_json_from_bytes(caller->schema, caller->method->reply_type, reply->data,
                                       reply->size_bytes, &caller->json, failure);
    if (!json) {
        return hydra_status_set(failure, failure->code, "cannot show the reply: %s",
                                failure->message);
    }
    bool written = (puts(json) >= 0 && fflush(stdout) == 0) ||
                   hydra_status_set(failure, HYDRA_DATA_LOSS, "cannot write to standard output: %s",
                                    strerror(errno));
    free(json);
    return written;
}

/* Returns how many there were. A failure here cancels the call. */
static size_t print_replies(caller *caller, hydra_status *failure) {
    size_t count = 0;
    const ProtobufCMessage *reply;
    while ((reply = hydra_stub_receive(caller->call))) {
        count++;
        show_headers_once(caller);
        if (!print_reply(caller, (const hydra_raw_message *)reply, failure)) {
            hydra_call_cancel(caller->call);
            break;
        }
    }
    return count;
}

/* ---- The call ---- */

static size_t send_and_print(caller *caller, hydra_status *failure) {
    pthread_t sender;
    int error = pthread_create(&sender, NULL, send_requests, caller);
    if (error) {
        hydra_status_set(failure, HYDRA_RESOURCE_EXHAUSTED, "cannot start a thread: %s",
                         strerror(error));
        hydra_call_cancel(caller->call);
        return 0;
    }
    size_t count = print_replies(caller, failure);
    json_input_interrupt(caller->requests.input);
    pthread_join(sender, NULL);
    return count;
}

static exit_status make_call(caller *caller, const ProtobufCMessage *request) {
    /* Even one reply is read as a stream, so that an early failure shows while input is awaited. */
    hydra_method method = {
        .name = caller->method->name,
        .request = &hydra_raw_message_descriptor,
        .reply = &hydra_raw_message_descriptor,
        .flags = HYDRA_STREAMS_REPLIES | (request ? 0 : HYDRA_STREAMS_REQUESTS),
    };
    hydra_call_options options = {
        .timeout_ms = caller->remote->timeout_ms,
        .metadata = caller->remote->metadata,
        .headers = caller->headers,
        .trailers = caller->trailers,
    };
    hydra_status status;
    hydra_status failure = {HYDRA_OK, ""};
    caller->call = hydra_stub_open(caller->remote->channel, &method, request, NULL, &options,
                                   sizeof options, &status);
    size_t reply_count = 0;
    if (caller->call) {
        reply_count = request ? print_replies(caller, &failure) : send_and_print(caller, &failure);
    }
    bool succeeded = hydra_stub_close(caller->call, NULL, &status);
    show_headers_once(caller);
    print_metadata("trailer", caller->trailers);
    if (caller->requests.failure.code != HYDRA_OK || failure.code != HYDRA_OK) {
        return report_status(failure.code != HYDRA_OK ? &failure : &caller->requests.failure);
    }
    if (!succeeded) {
        return report_failure("%s: %s", hydra_code_name(status.code), status.message);
    }
    if (!caller->method->streams_replies && reply_count != 1) {
        return report_failure("%s sent %zu replies instead of one", method.name, reply_count);
    }
    return EXIT_OK;
}

static exit_status call_with_input(caller *caller) {
    if (caller->method->streams_requests) {
        return make_call(caller, NULL);
    }
    hydra_raw_message request;
    exit_status result = request_reader_only(&caller->requests, &request)
                             ? make_call(caller, &request.base)
                             : report_status(&caller->requests.failure);
    free((void *)request.data);
    return result;
}

static exit_status prepare_and_call(caller *caller, const char *source) {
    if (caller->verbose) {
        caller->headers = must(hydra_metadata_create());
        caller->trailers = must(hydra_metadata_create());
    }
    if (!source && caller->method->streams_requests) {
        source = "@-";
    }
    return request_reader_open(&caller->requests, source)
               ? call_with_input(caller)
               : report_status(&caller->requests.failure);
}

static exit_status call_method(const invocation *invocation, const remote *remote,
                               const hydra_schema *schema, const hydra_schema_method *method) {
    schema_cache cache;
    schema_cache_init(&cache, remote);
    caller caller = {.remote = remote, .schema = schema, .method = method};
    caller.verbose = flag_given(invocation, "verbose");
    caller.json = (hydra_json_options){
        .indent = flag_given(invocation, "indent") || isatty(STDOUT_FILENO),
        .proto_names = flag_given(invocation, "proto-names"),
        .write_defaults = flag_given(invocation, "defaults"),
        .ignore_unknown = flag_given(invocation, "ignore-unknown"),
        .find_schema = schema_cache_find,
        .context = &cache,
    };
    caller.requests = (request_reader){.schema = schema, .method = method, .json = caller.json};
    exit_status result = prepare_and_call(&caller, flag_value(invocation, "data"));
    request_reader_close(&caller.requests);
    hydra_metadata_destroy(caller.headers);
    hydra_metadata_destroy(caller.trailers);
    schema_cache_free(&cache);
    return result;
}

static exit_status call_remote(const invocation *invocation, const remote *remote) {
    return remote_with_method(invocation, remote, call_method);
}

static exit_status run_call(const invocation *invocation) {
    return check_data_flag(invocation) ? remote_run(invocation, call_remote) : EXIT_USAGE;
}

static const flag call_flags[] = {
    {"data", 'd', "JSON|@FILE|@-", "the request, or for a stream several in a row"},
    {"verbose", 'v', NULL, "show the server's headers and trailers"},
    {"indent", 0, NULL, "indent replies, as on a terminal"},
    {"defaults", 0, NULL, "show fields that are zero or empty too"},
    {"proto-names", 0, NULL, "show user_name instead of userName"},
    {"ignore-unknown", 0, NULL, "skip request fields that the server lacks"},
    REMOTE_FLAGS,
    {0},
};

const command call_command = {
    .name = "call",
    .summary = "Call a server's method, with JSON in and out",
    .usage = "TARGET package.Service/Method [-d JSON|@FILE|@-]",
    .description = "Without -d, a single request is empty, and a stream of requests is read from\n"
                   "standard input as it arrives. Each reply is printed as a line of JSON.",
    .example = "hydractl call localhost:7000 helloworld.Greeter/SayHello -d '{\"name\": \"Ada\"}'",
    .flags = call_flags,
    .min_arguments = 2,
    .max_arguments = 2,
    .run = run_call,
};
