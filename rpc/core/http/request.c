/* Reading a request of the Connect protocol. */
#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <stdlib.h>

#include "rpc/base/base64.h"
#include "rpc/base/bytes.h"
#include "rpc/base/status.h"
#include "rpc/core/http/private.h"

#define METRICS_PATH "/metrics"
#define MOST_TIMEOUT_DIGITS 10

static const http_form metrics_form = {"text/plain; version=0.0.4; charset=utf-8", false, false};

static const http_form call_forms[] = {
    {"application/json", .is_json = true},
    {"application/proto", .is_json = false},
    {"application/connect+json", .is_json = true, .is_stream = true},
    {"application/connect+proto", .is_stream = true},
};

/* One that ends in '-' is a prefix. */
static const char *const reserved_headers[] = {
    "accept-encoding", "connect-", "connection", "content-encoding",  "content-length",
    "content-type",    "expect",   "host",       "keep-alive",        "te",
    "trailer",         "trailer-", "upgrade",    "transfer-encoding", HYDRA_STATUS_DETAILS_KEY,
};

bool hy_http_header_is_reserved(const char *name) {
    for (size_t i = 0; i < sizeof reserved_headers / sizeof *reserved_headers; i++) {
        const char *reserved = reserved_headers[i];
        size_t length = strlen(reserved);
        if (!evutil_ascii_strncasecmp(name, reserved, length + (reserved[length - 1] != '-'))) {
            return true;
        }
    }
    return false;
}

bool hy_http_header_is_binary(const char *name) {
    const char *suffix = strrchr(name, '-');
    return suffix && !evutil_ascii_strcasecmp(suffix, "-bin");
}

static const char *header(struct evhttp_request *request, const char *name) {
    return evhttp_find_header(evhttp_request_get_input_headers(request), name);
}

/* A proxy may have joined several values with commas. */
static bool add_binary(hydra_metadata *metadata, const char *key, const char *values) {
    uint8_t *bytes = malloc(strlen(values) + 1);
    bool is_added = bytes != NULL;
    for (bool has_more = true; is_added && has_more;) {
        slice value = {(const uint8_t *)values, strcspn(values, ", ")};
        size_t size_bytes;
        is_added = hy_base64_parse(value, bytes, &size_bytes) &&
                   hydra_metadata_add_bytes(metadata, key, bytes, size_bytes) == HYDRA_OK;
        values += value.size + strspn(values + value.size, ", ");
        has_more = *values != '\0';
    }
    free(bytes);
    return is_added;
}

/* It goes on after a bad header, since a credential may follow. */
static bool read_metadata(exchange *exchange, struct evhttp_request *request) {
    for (const struct evkeyval *each = evhttp_request_get_input_headers(request)->tqh_first; each;
         each = each->next.tqe_next) {
        if (hy_http_header_is_reserved(each->key)) {
            continue;
        }
        if (hy_http_header_is_binary(each->key)
                ? !add_binary(&exchange->metadata, each->key, each->value)
                : hydra_metadata_add(&exchange->metadata, each->key, each->value) != HYDRA_OK) {
            hydra_status_set(&exchange->fault, HYDRA_INVALID_ARGUMENT,
                             "the header %.100s cannot be metadata: write printable ASCII, or "
                             "base64 under a name that ends in -bin",
                             each->key);
        }
    }
    return exchange->fault.code == HYDRA_OK;
}

static bool read_protocol_headers(exchange *exchange, struct evhttp_request *request) {
    const char *version = header(request, "Connect-Protocol-Version");
    if (version && strcmp(version, "1") != 0) {
        return hydra_status_set(&exchange->fault, HYDRA_INVALID_ARGUMENT,
                                "Connect-Protocol-Version must be 1");
    }
    const char *timeout = header(request, "Connect-Timeout-Ms");
    if (!timeout) {
        return true;
    }
    size_t digits = strspn(timeout, "0123456789");
    if (digits == 0 || digits > MOST_TIMEOUT_DIGITS || timeout[digits] != '\0') {
        return hydra_status_set(&exchange->fault, HYDRA_INVALID_ARGUMENT,
                                "Connect-Timeout-Ms must be a number of at most %d digits",
                                MOST_TIMEOUT_DIGITS);
    }
    exchange->timeout_ms = strtoll(timeout, NULL, 10);
    return exchange->timeout_ms > 0 ||
           hydra_status_set(&exchange->fault, HYDRA_DEADLINE_EXCEEDED, "Connect-Timeout-Ms is 0");
}

static bool check_method(exchange *exchange) {
    const char *name = exchange->method.name;
    const registry *registry = exchange->gateway->rules->registry;
    const route *route = hy_registry_find(registry, hy_slice_of_text(name));
    if (!route) {
        exchange->fault_http_code = HTTP_NOTFOUND;
        hy_registry_explain_missing(registry, name, &exchange->fault);
        return false;
    }
    unsigned flags = route->binding.method->flags;
    if (flags & HYDRA_STREAMS_REQUESTS) {
        return hydra_status_set(&exchange->fault, HYDRA_UNIMPLEMENTED,
                                "%s takes a stream of requests; call it by gRPC", name);
    }
    if (exchange->form->is_stream != ((flags & HYDRA_STREAMS_REPLIES) != 0)) {
        exchange->fault_http_code = HTTP_UNSUPPORTED_MEDIA_TYPE;
        const char *prefix = exchange->form->is_stream ? "" : "connect+";
        return hydra_status_set(&exchange->fault, HYDRA_INVALID_ARGUMENT,
                                "%s has %s, so send application/%sjson or application/%sproto",
                                name, *prefix ? "a stream of replies" : "one reply", prefix,
                                prefix);
    }
    exchange->types = hydra_schema_find_method(exchange->gateway->schema, name);
    return exchange->types || !exchange->form->is_json ||
           hydra_status_set(&exchange->fault, HYDRA_UNIMPLEMENTED,
                            "%s is served without its .proto file, so it has no JSON form", name);
}

/* `is_packed` comes in as whether the headers name gzip. */
static bool open_envelope(slice *body, bool *is_packed, hydra_status *status) {
    const uint8_t *head = hy_slice_take(body, ENVELOPE_HEAD_BYTES);
    if (!head || head[0] > ENVELOPE_COMPRESSED || hy_get_u32(head + 1) != body->size) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "the body must be one envelope: a zero byte, the message's size "
                                "as 4 big-endian bytes, and the message");
    }
    if (head[0] == ENVELOPE_COMPRESSED && !*is_packed) {
        return hydra_status_set(
            status, HYDRA_INTERNAL,
            "the message is compressed, but no Connect-Content-Encoding says how");
    }
    *is_packed = head[0] == ENVELOPE_COMPRESSED;
    return true;
}

static bool read_message(exchange *exchange, struct evhttp_request *request) {
    hydra_status *fault = &exchange->fault;
    bool is_stream = exchange->form->is_stream;
    const char *coding =
        header(request, is_stream ? "Connect-Content-Encoding" : "Content-Encoding");
    bool is_packed = coding && !evutil_ascii_strcasecmp(coding, "gzip");
    if (coding && !is_packed && evutil_ascii_strcasecmp(coding, "identity") != 0) {
        return hydra_status_set(fault, HYDRA_UNIMPLEMENTED,
                                "the encoding %.100s is unknown; use gzip or identity", coding);
    }
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    slice body = {evbuffer_pullup(input, -1), evbuffer_get_length(input)};
    if (!body.data && body.size > 0) {
        return hy_status_out_of_memory(fault);
    }
    if (is_stream && !open_envelope(&body, &is_packed, fault)) {
        return false;
    }
    conversion *conversion = &exchange->conversion;
    conversion->is_packed = is_packed && body.size > 0;
    conversion->json_type = exchange->form->is_json ? exchange->types->request_type : NULL;
    return hy_conversion_keep(conversion, body, fault);
}

static const http_form *find_form(const char *content_type) {
    size_t length = content_type ? strcspn(content_type, "; \t") : 0;
    for (size_t i = 0; i < sizeof call_forms / sizeof *call_forms; i++) {
        const char *known = call_forms[i].content_type;
        if (length == strlen(known) && !evutil_ascii_strncasecmp(content_type, known, length)) {
            return &call_forms[i];
        }
    }
    return NULL;
}

static bool choose_form(exchange *exchange, struct evhttp_request *request, bool is_metrics) {
    if (evhttp_request_get_command(request) != (is_metrics ? EVHTTP_REQ_GET : EVHTTP_REQ_POST)) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow",
                          is_metrics ? "GET" : "POST");
        exchange->fault_http_code = HTTP_BADMETHOD;
        return hydra_status_set(&exchange->fault, HYDRA_UNIMPLEMENTED,
                                "use POST /package.Service/Method, or GET " METRICS_PATH);
    }
    exchange->form = is_metrics ? &metrics_form : find_form(header(request, "Content-Type"));
    if (!exchange->form) {
        exchange->fault_http_code = HTTP_UNSUPPORTED_MEDIA_TYPE;
        return hydra_status_set(&exchange->fault, HYDRA_INVALID_ARGUMENT,
                                "send the header \"Content-Type: application/json\", or "
                                "application/proto, connect+json or connect+proto");
    }
    return true;
}

static bool has_plain_framing(struct evhttp_request *request) {
    size_t count = 0;
    for (const struct evkeyval *each = evhttp_request_get_input_headers(request)->tqh_first; each;
         each = each->next.tqe_next) {
        bool is_coding = !evutil_ascii_strcasecmp(each->key, "Transfer-Encoding");
        if (strpbrk(each->key, " \t") ||
            (is_coding && evutil_ascii_strcasecmp(each->value, "chunked") != 0)) {
            return false;
        }
        count += is_coding || !evutil_ascii_strcasecmp(each->key, "Content-Length");
    }
    return count <= 1;
}

/* If a proxy and evhttp could disagree on where a body ends, its rest might pass for a request. */
static bool check_framing(exchange *exchange, struct evhttp_request *request) {
    if (has_plain_framing(request)) {
        return true;
    }
    if (evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close") != 0) {
        hy_http_client_cut_off(exchange->client);
    }
    exchange->fault_http_code = HTTP_BADREQUEST;
    return hydra_status_set(&exchange->fault, HYDRA_INVALID_ARGUMENT,
                            "the body's end is unclear: send one Content-Length or one "
                            "\"Transfer-Encoding: chunked\", and no space in a header's name");
}

static void find_page(exchange *exchange, const char *path) {
    const gateway *gateway = exchange->gateway;
    hydra_page page = {.content_type = "application/octet-stream"};
    if (path && gateway->get_page(path, &page, gateway->server->context) && page.content_type) {
        exchange->page = page;
    } else {
        exchange->fault_http_code = HTTP_NOTFOUND;
        hydra_status_set(&exchange->fault, HYDRA_NOT_FOUND,
                         "there is no such page; to call a method, use POST");
    }
}

bool hy_exchange_read(exchange *exchange, struct evhttp_request *request) {
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    bool is_metrics = path && !strcmp(path, METRICS_PATH);
    if (!check_framing(exchange, request) || !hy_plain_check(exchange, request)) {
        return false;
    }
    if (exchange->gateway->get_page && !is_metrics &&
        evhttp_request_get_command(request) == EVHTTP_REQ_GET) {
        find_page(exchange, path);
        return false;
    }
    if (!choose_form(exchange, request, is_metrics)) {
        return false;
    }
    const char *name = path && path[0] == '/' && path[1] ? path + 1 : "/";
    exchange->method = (hydra_method){
        .name = strdup(is_metrics ? HYDRA_METRICS_METHOD : name),
        .request = &hydra_raw_message_descriptor,
        .reply = &hydra_raw_message_descriptor,
        /* At this end requests stream, so that the call can open before its message is ready. */
        .flags = HYDRA_STREAMS_REQUESTS | (exchange->form->is_stream ? HYDRA_STREAMS_REPLIES : 0),
    };
    if (!exchange->method.name) {
        return hy_status_out_of_memory(&exchange->fault);
    }
    if (!read_metadata(exchange, request) || !read_protocol_headers(exchange, request) ||
        !check_method(exchange) || !read_message(exchange, request)) {
        hydra_status *fault = &exchange->fault;
        hydra_status quoting_client = *fault;
        hy_status_set_untrusted(fault, fault->code, hy_slice_of_text(quoting_client.message));
    }
    return true;
}
