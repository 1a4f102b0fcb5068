/* `list` and `describe`: what a server offers, learnt through reflection. */
#include <hydra/json.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "hydractl/calling/remote_names.h"
#include "hydractl/json_listing.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

/* ---- list ---- */

static exit_status print_services(const service_list *list, bool as_json) {
    if (as_json) {
        json_t *listing = json_array();
        for (size_t i = 0; i < list->count; i++) {
            listing = listing_append(listing, json_pack("{ss}", "name", list->names[i]));
        }
        return listing_print(listing);
    }
    for (size_t i = 0; i < list->count; i++) {
        print_text(stdout, list->names[i]);
        putchar('\n');
    }
    return EXIT_OK;
}

static json_t *method_to_json(const hydra_schema_method *method) {
    return json_pack("{ss ss ss sb sb}", "name", method->name, "requestType", method->request_type,
                     "replyType", method->reply_type, "streamsRequests", method->streams_requests,
                     "streamsReplies", method->streams_replies);
}

static exit_status print_methods(const hydra_schema *schema, const char *service, bool as_json) {
    const hydra_schema_method *method;
    if (!hydra_schema_method_at(schema, service, 0)) {
        return report_unknown_method(schema, service, "");
    }
    if (as_json) {
        json_t *listing = json_array();
        for (size_t i = 0; (method = hydra_schema_method_at(schema, service, i)); i++) {
            listing = listing_append(listing, method_to_json(method));
        }
        return listing_print(listing);
    }
    for (size_t i = 0; (method = hydra_schema_method_at(schema, service, i)); i++) {
        puts(method->name);
    }
    return EXIT_OK;
}

static exit_status list_remote(const invocation *invocation, const remote *remote) {
    bool as_json = flag_given(invocation, "json");
    const char *service = invocation->arguments[1];
    if (service) {
        hydra_schema *schema = remote_fetch_service(remote, service);
        exit_status result = schema ? print_methods(schema, service, as_json) : EXIT_FAILED;
        hydra_schema_destroy(schema);
        return result;
    }
    service_list list;
    hydra_status status;
    exit_status result = remote_list_services(remote, &list, &status)
                             ? print_services(&list, as_json)
                             : report_status(&status);
    service_list_free(&list);
    return result;
}

static exit_status run_list(const invocation *invocation) {
    return remote_run(invocation, list_remote);
}

const command list_command = {
    .name = "list",
    .summary = "List a server's services, or a service's methods",
    .usage = "TARGET [SERVICE]",
    .description = "TARGET is HOST:PORT, unix:PATH, mdns:NAME or manager.",
    .example = "hydractl list localhost:7000\n"
               "hydractl list mdns:greeter helloworld.Greeter",
    .flags = (const flag[]){JSON_FLAG, REMOTE_FLAGS, {0}},
    .min_arguments = 1,
    .max_arguments = 2,
    .run = run_list,
};

/* ---- describe ---- */

static exit_status print_template(const hydra_schema *schema, const char *symbol) {
    const hydra_schema_method *method = hydra_schema_find_method(schema, symbol);
    if (hydra_schema_method_at(schema, symbol, 0)) {
        return report_unknown_method(schema, symbol, "");
    }
    hydra_status status;
    char *json = hydra_json_template(schema, method ? method->request_type : symbol, &status);
    if (!json) {
        return status.code == HYDRA_NOT_FOUND
                   ? report_failure("--template needs a method or a message, and %s is neither",
                                    symbol)
                   : report_status(&status);
    }
    puts(json);
    free(json);
    return EXIT_OK;
}

static bool print_definition(const hydra_schema *schema, const char *before, const char *symbol,
                             hydra_status *status) {
    char *text = hydra_schema_describe(schema, symbol, status);
    if (!text) {
        return false;
    }
    printf("%s%s", before, text);
    free(text);
    return true;
}

/* A method comes with its request and its reply. */
static exit_status print_description(const hydra_schema *schema, const char *symbol) {
    const hydra_schema_method *method = hydra_schema_find_method(schema, symbol);
    hydra_status status;
    bool printed = print_definition(schema, "", symbol, &status);
    if (printed && method) {
        printed = print_definition(schema, "\n", method->request_type, &status) &&
                  (strcmp(method->request_type, method->reply_type) == 0 ||
                   print_definition(schema, "\n", method->reply_type, &status));
    }
    if (!printed && status.code == HYDRA_NOT_FOUND) {
        return report_failure("%s has no definition of its own; describe what holds it", symbol);
    }
    return printed ? EXIT_OK : report_status(&status);
}

/* The symbol may be a wrong method of a right service. */
static exit_status report_unknown(const remote *remote, const char *symbol) {
    method_name parts = {0};
    hydra_schema *schema = method_name_split(symbol, &parts)
                               ? remote_fetch_schema(remote, parts.service, &(hydra_status){0})
                               : NULL;
    exit_status result = schema && hydra_schema_method_at(schema, parts.service, 0)
                             ? report_unknown_method(schema, parts.service, parts.method)
                             : report_unknown_symbol(remote, "symbol", symbol);
    hydra_schema_destroy(schema);
    free(parts.service);
    return result;
}

static exit_status describe_symbol(const invocation *invocation, const remote *remote,
                                   const char *symbol) {
    hydra_status status;
    hydra_schema *schema = remote_fetch_schema(remote, symbol, &status);
    if (!schema) {
        return status.code == HYDRA_NOT_FOUND ? report_unknown(remote, symbol)
                                              : report_status(&status);
    }
    exit_status result = flag_given(invocation, "template") ? print_template(schema, symbol)
                                                            : print_description(schema, symbol);
    hydra_schema_destroy(schema);
    return result;
}

static exit_status describe_remote(const invocation *invocation, const remote *remote) {
    const char *given = invocation->arguments[1];
    char *symbol = copy_text(given + (given[0] == '/'));
    char *slash = strchr(symbol, '/');
    if (slash) {
        *slash = '.';
    }
    exit_status result = describe_symbol(invocation, remote, symbol);
    free(symbol);
    return result;
}

static exit_status run_describe(const invocation *invocation) {
    return remote_run(invocation, describe_remote);
}

const command describe_command = {
    .name = "describe",
    .summary = "Show the definition of a server's service, method or type",
    .usage = "TARGET SYMBOL [--template]",
    .description = "SYMBOL is a full name, such as package.Message or package.Service/Method.",
    .example = "hydractl describe localhost:7000 helloworld.Greeter\n"
               "hydractl describe localhost:7000 helloworld.Greeter/SayHello --template",
    .flags =
        (const flag[]){{"template", 0, NULL, "print a JSON request to fill in"}, REMOTE_FLAGS, {0}},
    .min_arguments = 2,
    .max_arguments = 2,
    .run = run_describe,
};
