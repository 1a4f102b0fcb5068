/* Status codes' names, and building statuses. */
#include "rpc/base/status.h"

#include <stdio.h>
#include <string.h>

#include "rpc/base/utf8.h"

static const char *const code_names[] = {
    [HYDRA_OK] = "OK",
    [HYDRA_CANCELLED] = "CANCELLED",
    [HYDRA_UNKNOWN] = "UNKNOWN",
    [HYDRA_INVALID_ARGUMENT] = "INVALID_ARGUMENT",
    [HYDRA_DEADLINE_EXCEEDED] = "DEADLINE_EXCEEDED",
    [HYDRA_NOT_FOUND] = "NOT_FOUND",
    [HYDRA_ALREADY_EXISTS] = "ALREADY_EXISTS",
    [HYDRA_PERMISSION_DENIED] = "PERMISSION_DENIED",
    [HYDRA_RESOURCE_EXHAUSTED] = "RESOURCE_EXHAUSTED",
    [HYDRA_FAILED_PRECONDITION] = "FAILED_PRECONDITION",
    [HYDRA_ABORTED] = "ABORTED",
    [HYDRA_OUT_OF_RANGE] = "OUT_OF_RANGE",
    [HYDRA_UNIMPLEMENTED] = "UNIMPLEMENTED",
    [HYDRA_INTERNAL] = "INTERNAL",
    [HYDRA_UNAVAILABLE] = "UNAVAILABLE",
    [HYDRA_DATA_LOSS] = "DATA_LOSS",
    [HYDRA_UNAUTHENTICATED] = "UNAUTHENTICATED",
};

const char *hydra_code_name(hydra_code code) {
    return code_names[(unsigned)code <= HYDRA_UNAUTHENTICATED ? code : HYDRA_UNKNOWN];
}

static bool continues_character(uint8_t byte) {
    return (byte & 0xc0) == 0x80;
}

bool hy_status_set_text(hydra_status *status, hydra_code code, const void *text,
                        size_t size_bytes) {
    if (!status) {
        return false;
    }
    if (size_bytes >= sizeof status->message) {
        size_bytes = sizeof status->message - 1;
        while (size_bytes > 0 && continues_character(((const uint8_t *)text)[size_bytes])) {
            size_bytes--;
        }
    }
    if (size_bytes > 0) {
        memmove(status->message, text, size_bytes);
    }
    status->message[size_bytes] = '\0';
    status->code = code;
    return false;
}

void hy_status_set_untrusted(hydra_status *status, hydra_code code, slice text) {
    hy_status_set_text(status, code, text.data, text.size);
    uint8_t *next = (uint8_t *)status->message;
    for (size_t left = hy_status_text(status).size; left > 0;) {
        size_t size = hy_utf8_character_size((slice){next, left});
        if (size == 0 || (hy_utf8_is_control(next) && !strchr("\t\n\r", *next))) {
            size = 1;
            *next = '?';
        }
        next += size;
        left -= size;
    }
}

bool hy_status_format(hydra_status *status, hydra_code code, const char *format,
                      va_list arguments) {
    /* One byte more than fits shows whether the cut falls inside a character. */
    char text[HYDRA_STATUS_MESSAGE_SIZE + 1] = "";
    vsnprintf(text, sizeof text, format, arguments);
    return hy_status_set_text(status, code, text, strlen(text));
}

bool hydra_status_set(hydra_status *status, hydra_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    hy_status_format(status, code, format, arguments);
    va_end(arguments);
    return false;
}

bool hy_status_out_of_memory(hydra_status *status) {
    return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
}

void hy_text_make_printable(char *text) {
    for (; *text; text++) {
        if ((uint8_t)*text < ' ' || *text == '\x7f') {
            *text = '?';
        }
    }
}

const char *hy_error_text(int error_number) {
    static _Thread_local char text[96];
    return strerror_r(error_number, text, sizeof text);
}
