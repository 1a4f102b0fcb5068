/* Statuses, for the library's own use. */
#ifndef HYDRA_BASE_STATUS_H
#define HYDRA_BASE_STATUS_H

#include <hydra/status.h>
#include <stdarg.h>
#include <string.h>

#include "rpc/base/buffer.h"

/* Like hydra_status_set(), these take a NULL status, and those with a result return false. */
bool hy_status_format(hydra_status *status, hydra_code code, const char *format, va_list arguments)
    HYDRA_PRINTF(3, 0);
bool hy_status_set_text(hydra_status *status, hydra_code code, const void *text, size_t size_bytes);
/* For a peer's text: bad UTF-8, and control characters other than white space, become '?'. */
void hy_status_set_untrusted(hydra_status *status, hydra_code code, slice text);
bool hy_status_out_of_memory(hydra_status *status) __attribute__((cold));

/* Most statuses have no text, and strlen() is slow on a byte that has just been written. */
static inline slice hy_status_text(const hydra_status *status) {
    const char *text = status->message;
    return (slice){(const uint8_t *)text, text[0] ? strlen(text) : 0};
}

static inline void hy_status_copy(hydra_status *to, const hydra_status *from) {
    if (from->message[0]) {
        hy_status_set_text(to, from->code, from->message, strlen(from->message));
    } else if (to) {
        to->code = from->code;
        to->message[0] = '\0';
    }
}

static inline void hy_status_clear(hydra_status *status) {
    if (status) {
        status->code = HYDRA_OK;
        status->message[0] = '\0';
    }
}

/* Replaces control characters with '?', so that a peer's text cannot forge a line of a log. */
void hy_text_make_printable(char *text);

/* A thread-safe strerror(). */
const char *hy_error_text(int error_number);

#endif
