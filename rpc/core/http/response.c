/* Writing an answer of the Connect protocol. */
#include <event2/buffer.h>
#include <stdlib.h>

#include "rpc/base/base64.h"
#include "rpc/base/bytes.h"
#include "rpc/base/status.h"
#include "rpc/codec/text.h"
#include "rpc/codec/wire.h"
#include "rpc/core/http/private.h"

/* The fields of google.rpc.Status and google.protobuf.Any. */
#define STATUS_DETAILS_FIELD 3
#define ANY_TYPE_FIELD 1
#define ANY_VALUE_FIELD 2

#define HTTP_UNAUTHORIZED 401
#define BASE64_GROUP_BYTES 3

static const struct {
    const char *name;
    int http_code;
} codes[CODE_COUNT] = {
    [HYDRA_OK] = {"ok", 200},
    [HYDRA_CANCELLED] = {"canceled", 499},
    [HYDRA_UNKNOWN] = {"unknown", 500},
    [HYDRA_INVALID_ARGUMENT] = {"invalid_argument", 400},
    [HYDRA_DEADLINE_EXCEEDED] = {"deadline_exceeded", 504},
    [HYDRA_NOT_FOUND] = {"not_found", 404},
    [HYDRA_ALREADY_EXISTS] = {"already_exists", 409},
    [HYDRA_PERMISSION_DENIED] = {"permission_denied", 403},
    [HYDRA_RESOURCE_EXHAUSTED] = {"resource_exhausted", 429},
    [HYDRA_FAILED_PRECONDITION] = {"failed_precondition", 400},
    [HYDRA_ABORTED] = {"aborted", 409},
    [HYDRA_OUT_OF_RANGE] = {"out_of_range", 400},
    [HYDRA_UNIMPLEMENTED] = {"unimplemented", 501},
    [HYDRA_INTERNAL] = {"internal", 500},
    [HYDRA_UNAVAILABLE] = {"unavailable", 503},
    [HYDRA_DATA_LOSS] = {"data_loss", 500},
    [HYDRA_UNAUTHENTICATED] = {"unauthenticated", 401},
};

static hydra_code known_code(const hydra_status *status) {
    return (unsigned)status->code < CODE_COUNT ? status->code : HYDRA_UNKNOWN;
}

/* What goes into these is bounded by the limit on metadata. */
static text_builder new_text(void) {
    return (text_builder){.max_bytes = SIZE_MAX / 2, .limit_name = "memory"};
}

static void add_quoted(text_builder *text, slice string) {
    hy_text_add(text, "\"");
    for (const uint8_t *each = string.data; each < string.data + string.size; each++) {
        if (*each < ' ') {
            hy_text_format(text, "\\u%04x", *each);
        } else {
            hy_text_add(text, *each == '"' || *each == '\\' ? "\\" : "");
            hy_text_add_bytes(text, each, 1);
        }
    }
    hy_text_add(text, "\"");
}

static void add_unpadded_base64(text_builder *text, slice bytes) {
    while (bytes.size > 0) {
        char group[BASE64_SIZE(BASE64_GROUP_BYTES)];
        size_t count = hy_min(bytes.size, BASE64_GROUP_BYTES);
        hy_base64_write((slice){hy_slice_take(&bytes, count), count}, group);
        hy_text_add_bytes(text, group, count + 1);
    }
}

static slice value_of(const hydra_metadata_entry *entry) {
    return (slice){(const uint8_t *)entry->value, entry->size_bytes};
}

static void add_details(text_builder *text, const hydra_metadata *trailers) {
    slice encoded;
    encoded.data =
        (const uint8_t *)hydra_metadata_get(trailers, HYDRA_STATUS_DETAILS_KEY, &encoded.size);
    wire_reader reader = hy_wire_reader(encoded);
    size_t count = 0;
    for (slice any; hy_wire_next_delimited(&reader, STATUS_DETAILS_FIELD, &any); count++) {
        slice type = hy_wire_find_delimited(any, ANY_TYPE_FIELD);
        const uint8_t *slash = memrchr(type.data, '/', type.size);
        hy_slice_take(&type, slash ? (size_t)(slash - type.data) + 1 : 0);
        hy_text_add(text, count ? ",{\"type\":" : ",\"details\":[{\"type\":");
        add_quoted(text, type);
        hy_text_add(text, ",\"value\":\"");
        add_unpadded_base64(text, hy_wire_find_delimited(any, ANY_VALUE_FIELD));
        hy_text_add(text, "\"}");
    }
    hy_text_add(text, count ? "]" : "");
}

static void add_error(text_builder *text, const exchange *exchange, const hydra_status *status) {
    hy_text_format(text, "{\"code\":\"%s\",\"message\":", codes[known_code(status)].name);
    add_quoted(text, hy_slice_of_text(status->message));
    add_details(text, &exchange->trailers);
    hy_text_add(text, "}");
}

/* Adds `entry`, which is the first under its key, and the later ones under that key. */
static void add_values(text_builder *text, const hydra_metadata *list, hydra_metadata_entry entry) {
    const char *key = entry.key;
    const char *separator = "[";
    do {
        if (strcmp(entry.key, key) != 0) {
            continue;
        }
        hy_text_add(text, separator);
        separator = ",";
        if (hy_http_header_is_binary(key)) {
            hy_text_add(text, "\"");
            add_unpadded_base64(text, value_of(&entry));
            hy_text_add(text, "\"");
        } else {
            add_quoted(text, value_of(&entry));
        }
    } while (hydra_metadata_next(list, &entry));
    hy_text_add(text, "]");
}

static char *describe_stream_end(const exchange *exchange, const hydra_status *status) {
    const hydra_metadata *trailers = &exchange->trailers;
    text_builder text = new_text();
    hy_text_add(&text, "{\"metadata\":{");
    const char *separator = "";
    for (hydra_metadata_entry entry = {0}; hydra_metadata_next(trailers, &entry);) {
        if (!hy_http_header_is_reserved(entry.key) &&
            hydra_metadata_get(trailers, entry.key, NULL) == entry.value) {
            hy_text_format(&text, "%s\"%s\":", separator, entry.key);
            add_values(&text, trailers, entry);
            separator = ",";
        }
    }
    hy_text_add(&text, "}");
    if (status->code != HYDRA_OK) {
        hy_text_add(&text, ",\"error\":");
        add_error(&text, exchange, status);
    }
    hy_text_add(&text, "}");
    return hy_text_finish(&text, NULL);
}

static bool add_header(struct evkeyvalq *headers, const char *prefix,
                       const hydra_metadata_entry *entry) {
    text_builder text = new_text();
    hy_text_format(&text, "%s%s%c", prefix, entry->key, '\0');
    if (hy_http_header_is_binary(entry->key)) {
        add_unpadded_base64(&text, value_of(entry));
    } else {
        hy_text_add(&text, entry->value);
    }
    char *name = hy_text_finish(&text, NULL);
    bool is_added = name && evhttp_add_header(headers, name, name + strlen(name) + 1) == 0;
    free(name);
    return is_added;
}

static bool add_metadata(struct evkeyvalq *headers, const char *prefix,
                         const hydra_metadata *list) {
    for (hydra_metadata_entry entry = {0}; hydra_metadata_next(list, &entry);) {
        if (!hy_http_header_is_reserved(entry.key) && !add_header(headers, prefix, &entry)) {
            return false;
        }
    }
    return true;
}

static bool add_head(exchange *exchange, const char *content_type) {
    struct evkeyvalq *headers = evhttp_request_get_output_headers(exchange->client->request);
    return evhttp_add_header(headers, "Content-Type", content_type) == 0 &&
           evhttp_add_header(headers, "X-Content-Type-Options", "nosniff") == 0 &&
           (!exchange->gateway->is_draining ||
            evhttp_add_header(headers, "Connection", "close") == 0) &&
           add_metadata(headers, "", &exchange->headers);
}

bool hy_exchange_start_stream(exchange *exchange) {
    if (!exchange->has_sent_head && add_head(exchange, exchange->form->content_type)) {
        exchange->has_sent_head = true;
        evhttp_send_reply_start(exchange->client->request, HTTP_OK, NULL);
    }
    return exchange->has_sent_head;
}

static bool send_envelope(exchange *exchange, uint8_t flags, slice payload,
                          void (*on_written)(struct evhttp_connection *, void *)) {
    http_client *client = exchange->client;
    if (!hy_exchange_start_stream(exchange)) {
        return false;
    }
    uint8_t head[ENVELOPE_HEAD_BYTES] = {flags};
    hy_put_u32(head + 1, (uint32_t)payload.size);
    struct evbuffer *chunk = evbuffer_new();
    bool is_made = chunk && evbuffer_add(chunk, head, sizeof head) == 0 &&
                   (payload.size == 0 || evbuffer_add(chunk, payload.data, payload.size) == 0);
    if (is_made) {
        evhttp_send_reply_chunk_with_cb(client->request, chunk, on_written, client);
    }
    if (chunk) {
        evbuffer_free(chunk);
    }
    return is_made;
}

bool hy_exchange_write_message(exchange *exchange, slice reply,
                               void (*on_written)(struct evhttp_connection *, void *)) {
    return send_envelope(exchange, 0, reply, on_written);
}

static struct evhttp_request *take_request(http_client *client) {
    struct evhttp_request *request = client->request;
    client->request = NULL;
    return request;
}

static bool end_stream(exchange *exchange, const hydra_status *status) {
    char *json = describe_stream_end(exchange, status);
    bool is_sent = json && send_envelope(exchange, ENVELOPE_END, hy_slice_of_text(json), NULL);
    free(json);
    if (is_sent) {
        evhttp_send_reply_end(take_request(exchange->client));
    }
    return is_sent;
}

static bool send_whole(exchange *exchange, int http_code, const char *content_type, slice body) {
    struct evhttp_request *request = exchange->client->request;
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    bool is_made =
        add_head(exchange, content_type) &&
        add_metadata(headers, "trailer-", &exchange->trailers) &&
        (http_code != HTTP_UNAUTHORIZED || evhttp_find_header(headers, "WWW-Authenticate") ||
         evhttp_add_header(headers, "WWW-Authenticate", "Bearer") == 0) &&
        (body.size == 0 ||
         evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.size) == 0);
    if (is_made) {
        evhttp_send_reply(take_request(exchange->client), http_code, NULL, NULL);
    }
    return is_made;
}

static bool send_error(exchange *exchange, int http_code, const hydra_status *status) {
    text_builder text = new_text();
    add_error(&text, exchange, status);
    char *json = hy_text_finish(&text, NULL);
    bool is_sent =
        json && send_whole(exchange, http_code, "application/json", hy_slice_of_text(json));
    free(json);
    return is_sent;
}

static bool send_page(exchange *exchange, const hydra_page *page) {
    struct evkeyvalq *headers = evhttp_request_get_output_headers(exchange->client->request);
    for (const char *const *pair = page->headers; pair && pair[0]; pair += 2) {
        if (evhttp_add_header(headers, pair[0], pair[1]) != 0) {
            return false;
        }
    }
    return send_whole(exchange, HTTP_OK, page->content_type, (slice){page->data, page->size_bytes});
}

static bool send_end(exchange *exchange, const slice *reply, const hydra_status *status) {
    if (exchange->page.content_type) {
        return send_page(exchange, &exchange->page);
    }
    if (exchange->fault_http_code && status->code == exchange->fault.code) {
        return send_error(exchange, exchange->fault_http_code, status);
    }
    if (exchange->form->is_stream) {
        return end_stream(exchange, status);
    }
    return reply ? send_whole(exchange, HTTP_OK, exchange->form->content_type, *reply)
                 : send_error(exchange, codes[known_code(status)].http_code, status);
}

void hy_exchange_write_end(exchange *exchange, const slice *reply, const hydra_status *status) {
    if (!send_end(exchange, reply, status)) {
        hy_http_client_cut_off(exchange->client); /* out of memory */
    }
}
