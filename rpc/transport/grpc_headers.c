/* Reading and writing gRPC's header fields, by its PROTOCOL-HTTP2.md. */
#include "rpc/transport/grpc_headers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "rpc/base/base64.h"
#include "rpc/base/bytes.h"
#include "rpc/base/status.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MOST_DIGITS 8
#define LARGEST_TIMEOUT_VALUE 99999999
#define KEY_SIZE 256
#define ENTRY_OVERHEAD_BYTES 6

static const struct {
    uint8_t letter;
    int64_t microseconds;
} timeout_units[] = {{'u', 1}, {'m', 1000}, {'S', 1000000}, {'M', 60000000}, {'H', 3600000000}};

static inline bool equals(slice text, const char *expected) {
    return text.size == strlen(expected) && !memcmp(text.data, expected, text.size);
}

static inline bool starts_with(slice text, const char *prefix) {
    return text.size >= strlen(prefix) && !memcmp(text.data, prefix, strlen(prefix));
}

static bool is_binary(slice key) {
    size_t suffix = strlen("-bin");
    return key.size >= suffix && !memcmp(key.data + key.size - suffix, "-bin", suffix);
}

static bool is_transports_own(slice key) {
    return starts_with(key, ":") || (starts_with(key, "grpc-") && !is_binary(key)) ||
           equals(key, "content-type") || equals(key, "te") || equals(key, "content-length") ||
           equals(key, "connection") || equals(key, "host") || equals(key, "keep-alive") ||
           equals(key, "proxy-connection") || equals(key, "transfer-encoding") ||
           equals(key, "upgrade");
}

static slice trimmed(slice text) {
    while (text.size > 0 && text.data[0] == ' ') {
        hy_slice_take(&text, 1);
    }
    while (text.size > 0 && text.data[text.size - 1] == ' ') {
        text.size--;
    }
    return text;
}

/* Takes the next item of a list with commas. `list->data` is NULL after the last. */
static slice take_item(slice *list) {
    const uint8_t *comma = list->size > 0 ? memchr(list->data, ',', list->size) : NULL;
    slice item = {list->data, comma ? (size_t)(comma - list->data) : list->size};
    *list = comma ? (slice){comma + 1, list->size - item.size - 1} : (slice){0};
    return trimmed(item);
}

/* ---- Reading ---- */

/* Returns -1 for anything but 1 to 8 digits. */
static int64_t parse_number(slice digits) {
    int64_t number = digits.size > 0 && digits.size <= MOST_DIGITS ? 0 : -1;
    for (size_t i = 0; number >= 0 && i < digits.size; i++) {
        bool is_digit = digits.data[i] >= '0' && digits.data[i] <= '9';
        number = is_digit ? number * 10 + (digits.data[i] - '0') : -1;
    }
    return number;
}

static int64_t parse_timeout(slice text) {
    int64_t number = text.size > 0 ? parse_number((slice){text.data, text.size - 1}) : -1;
    for (size_t i = 0; number >= 0 && i < COUNT_OF(timeout_units); i++) {
        if (text.data[text.size - 1] == timeout_units[i].letter) {
            return number * timeout_units[i].microseconds;
        }
    }
    return number >= 0 && text.data[text.size - 1] == 'n' ? number / 1000 : -1;
}

static int hex_value(uint8_t digit) {
    if (digit >= '0' && digit <= '9') {
        return digit - '0';
    }
    digit |= 'a' - 'A';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* A broken escape stays as it is, since the message must not be lost. */
static void parse_message(slice text, hydra_status *status) {
    uint8_t decoded[HYDRA_STATUS_MESSAGE_SIZE];
    size_t size = 0;
    for (size_t i = 0; i < text.size && size < sizeof decoded; i++) {
        bool is_escape = text.data[i] == '%' && text.size - i > 2 &&
                         hex_value(text.data[i + 1]) >= 0 && hex_value(text.data[i + 2]) >= 0;
        decoded[size++] = is_escape ? 16 * hex_value(text.data[i + 1]) + hex_value(text.data[i + 2])
                                    : text.data[i];
        i += is_escape ? 2 : 0;
    }
    hy_status_set_untrusted(status, status->code, (slice){decoded, size});
}

static void note_fault(grpc_head *head, hydra_code code, slice name, const char *problem) {
    if (head->fault.code == HYDRA_OK) {
        hydra_status_set(&head->fault, code, "the header %.*s %s", (int)hy_min(name.size, KEY_SIZE),
                         name.data, problem);
    }
}

/* An entry that Hydra's metadata cannot hold is dropped, as gRPC allows. */
static void keep(grpc_head *head, slice name, slice value, size_t max_metadata_bytes) {
    head->metadata_bytes += name.size + value.size + ENTRY_OVERHEAD_BYTES;
    char key[KEY_SIZE];
    if (head->metadata_bytes > max_metadata_bytes || name.size >= sizeof key) {
        return;
    }
    *hy_put_bytes((uint8_t *)key, name.data, name.size) = '\0';
    if (hydra_metadata_add_bytes(&head->metadata, key, value.data, value.size) ==
        HYDRA_RESOURCE_EXHAUSTED) {
        note_fault(head, HYDRA_RESOURCE_EXHAUSTED, name, "cannot be kept: out of memory");
    }
}

static void keep_binary(grpc_head *head, slice name, slice values, size_t max_metadata_bytes) {
    uint8_t *decoded = malloc(values.size + 1);
    if (!decoded) {
        note_fault(head, HYDRA_RESOURCE_EXHAUSTED, name, "cannot be kept: out of memory");
    }
    for (size_t size_bytes; decoded && values.data && head->metadata_bytes <= max_metadata_bytes;) {
        if (hy_base64_parse(take_item(&values), decoded, &size_bytes)) {
            keep(head, name, (slice){decoded, size_bytes}, max_metadata_bytes);
        } else {
            note_fault(head, HYDRA_INVALID_ARGUMENT, name, "is not base64");
        }
    }
    free(decoded);
}

static grpc_encoding parse_encoding(slice name) {
    if (equals(name, "gzip") || equals(name, "deflate")) {
        return ENCODING_GZIP;
    }
    return equals(name, "identity") ? ENCODING_IDENTITY : ENCODING_UNKNOWN;
}

static bool is_grpc_type(slice type) {
    return equals(type, "application/grpc") || equals(type, "application/grpc+proto") ||
           starts_with(type, "application/grpc;") || starts_with(type, "application/grpc+proto;");
}

static void read_own_field(grpc_head *head, slice name, slice value) {
    if (equals(name, ":path")) {
        head->path_size = hy_min(value.size, sizeof head->path);
        hy_put_bytes(head->path, value.data, head->path_size);
        if (value.size > sizeof head->path) {
            note_fault(head, HYDRA_UNIMPLEMENTED, name, "is longer than any method's name");
        }
    } else if (equals(name, ":method")) {
        head->is_post = equals(value, "POST");
    } else if (equals(name, ":status")) {
        head->http_status = (int)parse_number(value);
    } else if (equals(name, "content-type")) {
        head->is_grpc = is_grpc_type(value);
    } else if (equals(name, "grpc-status")) {
        int64_t code = parse_number(value);
        head->has_status = true;
        head->status.code = code >= 0 && code <= HYDRA_UNAUTHENTICATED ? code : HYDRA_UNKNOWN;
    } else if (equals(name, "grpc-message")) {
        parse_message(value, &head->status);
    } else if (equals(name, "grpc-timeout") && (head->timeout_us = parse_timeout(value)) < 0) {
        note_fault(head, HYDRA_INVALID_ARGUMENT, name, "is not up to 8 digits and a unit");
    } else if (equals(name, "grpc-encoding")) {
        head->encoding = parse_encoding(value);
    } else if (equals(name, "grpc-accept-encoding")) {
        while (value.data) {
            head->takes_gzip |= equals(take_item(&value), "gzip");
        }
    }
}

void hy_grpc_head_reset(grpc_head *head) {
    memset(head, 0, offsetof(grpc_head, metadata));
    head->timeout_us = -1;
    head->metadata.entries.size = 0;
    hy_status_clear(&head->fault);
    hy_status_clear(&head->status);
}

void hy_grpc_head_add(grpc_head *head, slice name, slice value, size_t max_metadata_bytes) {
    if (is_transports_own(name)) {
        read_own_field(head, name, value);
    } else if (is_binary(name)) {
        keep_binary(head, name, value, max_metadata_bytes);
    } else {
        keep(head, name, trimmed(value), max_metadata_bytes);
    }
}

static hydra_code code_for_http_status(int http_status) {
    switch (http_status) {
    case 400:
        return HYDRA_INTERNAL;
    case 401:
        return HYDRA_UNAUTHENTICATED;
    case 403:
        return HYDRA_PERMISSION_DENIED;
    case 404:
        return HYDRA_UNIMPLEMENTED;
    case 429:
    case 502:
    case 503:
    case 504:
        return HYDRA_UNAVAILABLE;
    default:
        return HYDRA_UNKNOWN;
    }
}

void hy_grpc_head_status(const grpc_head *head, hydra_status *status) {
    if (head->has_status) {
        hy_status_copy(status, &head->status);
    } else if (head->http_status > 0) {
        hydra_status_set(status, code_for_http_status(head->http_status),
                         "the server answered with HTTP status %d, and no gRPC status",
                         head->http_status);
    } else {
        hydra_status_set(status, HYDRA_UNKNOWN, "the server's trailers have no gRPC status");
    }
}

/* ---- Writing ---- */

/* Adds a field, and returns where its value belongs; or NULL. */
static char *begin_field(grpc_fields *fields, slice name, size_t value_size) {
    nghttp2_nv field = {.namelen = name.size, .valuelen = value_size};
    uint8_t *text = hy_buffer_extend(&fields->text, name.size + value_size);
    uint8_t *place = hy_buffer_extend(&fields->list, sizeof field);
    if (!text || !place || fields->is_out_of_memory) {
        fields->is_out_of_memory = true;
        return NULL;
    }
    memcpy(place, &field, sizeof field);
    return (char *)hy_put_bytes(text, name.data, name.size);
}

static nghttp2_nv *last_field(const grpc_fields *fields) {
    return (nghttp2_nv *)(fields->list.data + fields->list.size) - 1;
}

static void add_field(grpc_fields *fields, slice name, slice value) {
    char *out = begin_field(fields, name, value.size);
    if (out) {
        hy_put_bytes((uint8_t *)out, value.data, value.size);
    }
}

void hy_grpc_fields_add(grpc_fields *fields, const char *name, const char *value) {
    add_field(fields, hy_slice_of_text(name), hy_slice_of_text(value));
}

void hy_grpc_fields_add_path(grpc_fields *fields, slice method) {
    char *out = begin_field(fields, hy_slice_of_text(":path"), 1 + method.size);
    if (out) {
        *out = '/';
        hy_put_bytes((uint8_t *)out + 1, method.data, method.size);
    }
}

void hy_grpc_fields_add_timeout(grpc_fields *fields, int64_t timeout_us) {
    for (size_t i = 0; i < COUNT_OF(timeout_units); i++) {
        int64_t number = timeout_us > 0 ? (timeout_us - 1) / timeout_units[i].microseconds + 1 : 1;
        if (number <= LARGEST_TIMEOUT_VALUE) {
            char text[sizeof "-9223372036854775808H"];
            snprintf(text, sizeof text, "%" PRId64 "%c", number, timeout_units[i].letter);
            hy_grpc_fields_add(fields, "grpc-timeout", text);
            if (!fields->is_out_of_memory) {
                /* It differs from call to call, so it would only churn HPACK's table. */
                last_field(fields)->flags = NGHTTP2_NV_FLAG_NO_INDEX;
            }
            return;
        }
    }
}

void hy_grpc_fields_add_status(grpc_fields *fields, const hydra_status *status) {
    unsigned code = (unsigned)status->code <= HYDRA_UNAUTHENTICATED ? status->code : HYDRA_UNKNOWN;
    uint8_t digits[] = {'0' + code / 10, '0' + code % 10};
    add_field(fields, hy_slice_of_text("grpc-status"),
              digits[0] == '0' ? (slice){digits + 1, 1} : (slice){digits, 2});
    char text[3 * HYDRA_STATUS_MESSAGE_SIZE];
    size_t size = 0;
    for (const uint8_t *next = (const uint8_t *)status->message; *next; next++) {
        /* HTTP/2 allows no space at either end of a value. */
        bool is_inner_space = *next == ' ' && size > 0 && next[1];
        bool is_plain = is_inner_space || (*next > ' ' && *next <= '~' && *next != '%');
        size += (size_t)snprintf(text + size, sizeof "%ff", is_plain ? "%c" : "%%%02X", *next);
    }
    if (size > 0) {
        hy_grpc_fields_add(fields, "grpc-message", text);
    }
}

static void add_binary(grpc_fields *fields, slice name, slice value) {
    size_t padded_size = BASE64_SIZE(value.size);
    char *out = begin_field(fields, name, padded_size);
    if (out) {
        hy_base64_write(value, out);
        size_t padding = (3 - value.size % 3) % 3;
        fields->text.size -= padding;
        last_field(fields)->valuelen -= padding;
    }
}

void hy_grpc_fields_add_metadata(grpc_fields *fields, slice metadata) {
    const hydra_metadata list = {{(uint8_t *)metadata.data, metadata.size, metadata.size}};
    for (hydra_metadata_entry entry = {0}; hydra_metadata_next(&list, &entry);) {
        slice name = hy_slice_of_text(entry.key);
        slice value = {(const uint8_t *)entry.value, entry.size_bytes};
        if (is_binary(name)) {
            add_binary(fields, name, value);
        } else if (!is_transports_own(name)) {
            add_field(fields, name, trimmed(value));
        }
    }
}

const nghttp2_nv *hy_grpc_fields_finish(grpc_fields *fields, size_t *count) {
    nghttp2_nv *list = fields->is_out_of_memory ? NULL : (nghttp2_nv *)fields->list.data;
    *count = fields->list.size / sizeof *list;
    uint8_t *text = fields->text.data;
    for (size_t i = 0; list && i < *count; i++) {
        list[i].name = text;
        list[i].value = text + list[i].namelen;
        text = list[i].value + list[i].valuelen;
    }
    fields->list.size = 0;
    fields->text.size = 0;
    fields->is_out_of_memory = false;
    return list;
}

void hy_grpc_fields_free(grpc_fields *fields) {
    hy_buffer_free(&fields->list);
    hy_buffer_free(&fields->text);
}
