/* The portal's life, and the Portal service but for its uploads. */
#include "manager/portal/portal.h"

#include <hydra/json.h>
#include <hydra/stub.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "manager/addresses.h"
#include "manager/services/services.h"

typedef Hydra__V1__ListMethodsResponse__Method listed_method;

/* ---- Where it is ---- */

static void add_url(Hydra__V1__PortalLocation *location, char *url) {
    location->urls = grow(location->urls, location->n_urls, sizeof *location->urls);
    location->urls[location->n_urls++] = url;
}

static void add_urls(Hydra__V1__PortalLocation *location, const portal *portal, const char *bound,
                     const char *caller) {
    char addresses[TOKEN_ADDRESSES_SIZE];
    address_for_this_machine(bound, addresses);
    if (address_is_local(addresses) && (address_is_local(caller) || address_is_local(bound))) {
        add_url(location, format_text("http://%s", addresses));
    }
    if (portal->own_name) {
        add_url(location, format_text("https://%s%s", portal->own_name, strrchr(bound, ':')));
        return;
    }
    addresses_for_others(bound, addresses);
    for (char *rest = addresses, *address; (address = strsep(&rest, ","));) {
        if (!address_is_local(address) || location->n_urls == 0) {
            add_url(location, format_text("https://%s", address));
        }
    }
}

static void locate_portal(hydra_v1_portal_locate_portal_call *call,
                          const Hydra__V1__LocatePortalRequest *request, void *state) {
    (void)request;
    const manager *manager = state;
    const char *bound = hydra_server_http_address(manager->server);
    if (!bound) {
        hydra_call_fail(call->base, HYDRA_FAILED_PRECONDITION,
                        "this manager serves no portal: start it with --http ADDRESS");
        return;
    }
    Hydra__V1__PortalLocation reply = HYDRA__V1__PORTAL_LOCATION__INIT;
    add_urls(&reply, manager->portal, bound, hydra_call_peer(call->base)->address);
    hydra_v1_portal_locate_portal_reply(call, &reply);
    for (size_t i = 0; i < reply.n_urls; i++) {
        free(reply.urls[i]);
    }
    free(reply.urls);
}

/* ---- Describing methods ---- */

/* It fails the call if it returns NULL. */
static const hydra_schema *accept_schema(manager *manager, hydra_call *call) {
    if (manager->portal->schema) {
        return manager->portal->schema;
    }
    const hydra_proto_file **files = NULL;
    size_t count = 0;
    for (const hydra_service *service;
         (service = hydra_server_service_at(manager->server, count));) {
        files = grow(files, count, sizeof(void *));
        files[count++] = service->file;
    }
    hydra_status status;
    if (!(manager->portal->schema = hydra_schema_create(files, count, &status))) {
        fail_call(call, &status);
    }
    free(files);
    return manager->portal->schema;
}

static void add_method(Hydra__V1__ListMethodsResponse *reply, const hydra_schema_method *method) {
    listed_method *listed = allocate(1, sizeof *listed);
    *listed = (listed_method)HYDRA__V1__LIST_METHODS_RESPONSE__METHOD__INIT;
    listed->name = (char *)method->name;
    listed->request_type = (char *)method->request_type;
    listed->reply_type = (char *)method->reply_type;
    listed->streams_requests = method->streams_requests;
    listed->streams_replies = method->streams_replies;
    reply->methods = grow(reply->methods, reply->n_methods, sizeof(void *));
    reply->methods[reply->n_methods++] = listed;
}

static void list_methods(hydra_v1_portal_list_methods_call *call,
                         const Hydra__V1__ListMethodsRequest *request, void *state) {
    (void)request;
    manager *manager = state;
    const hydra_schema *schema = accept_schema(manager, call->base);
    if (!schema) {
        return;
    }
    Hydra__V1__ListMethodsResponse reply = HYDRA__V1__LIST_METHODS_RESPONSE__INIT;
    const hydra_service *service;
    for (size_t i = 0; (service = hydra_server_service_at(manager->server, i)); i++) {
        const hydra_schema_method *method;
        for (size_t j = 0; (method = hydra_schema_method_at(schema, service->name, j)); j++) {
            add_method(&reply, method);
        }
    }
    hydra_v1_portal_list_methods_reply(call, &reply);
    for (size_t i = 0; i < reply.n_methods; i++) {
        free(reply.methods[i]);
    }
    free(reply.methods);
}

static void describe_symbol(hydra_v1_portal_describe_symbol_call *call,
                            const Hydra__V1__DescribeSymbolRequest *request, void *state) {
    const hydra_schema *schema = accept_schema(state, call->base);
    if (!schema) {
        return;
    }
    hydra_status status;
    Hydra__V1__SymbolDescription reply = HYDRA__V1__SYMBOL_DESCRIPTION__INIT;
    if (!(reply.definition = hydra_schema_describe(schema, request->symbol, &status))) {
        fail_call(call->base, &status);
        return;
    }
    reply.example = hydra_json_template(schema, request->symbol, NULL);
    hydra_v1_portal_describe_symbol_reply(call, &reply);
    free(reply.definition);
    free(reply.example);
}

/* ---- Its life ---- */

bool portal_start(manager *manager, const manager_options *options, hydra_status *status) {
    manager->portal = allocate(1, sizeof *manager->portal);
    manager->portal->certificate_file = options->http_certificate_file;
    manager->portal->key_file = options->http_key_file;
    return !options->http || portal_load_certificate(manager, status);
}

void portal_serve(manager *manager) {
    hydra_v1_portal_handlers handlers = {
        .locate_portal = locate_portal,
        .put_piece = handle_put_piece,
        .pack_files = handle_pack_files,
        .list_methods = list_methods,
        .describe_symbol = describe_symbol,
        .blocking = {.put_piece = true, .pack_files = true},
    };
    hydra_v1_portal_serve(manager->server, &handlers, manager);
}

void portal_destroy(portal *portal) {
    if (portal) {
        hydra_schema_destroy(portal->schema);
        hydra_tls_destroy(portal->tls);
        free(portal->own_name);
        free(portal);
    }
}
