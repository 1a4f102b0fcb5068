/* Making the library's allocations fail. BUILD lists the same functions. */
#include "tests/rpc/exhaustion/scarcity.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <nghttp2/nghttp2.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <zlib.h>

static atomic_bool is_on;
static atomic_bool is_lasting;
static atomic_bool has_failed;
static atomic_long left_count;
static atomic_long accept_count;

void scarcity_begin(long number, bool lasts) {
    left_count = number;
    is_lasting = lasts;
    has_failed = false;
    is_on = true;
}

bool scarcity_end(void) {
    is_on = false;
    return has_failed;
}

long scarcity_count_accepts(void) {
    return accept_count;
}

static bool must_fail(void) {
    if (!is_on) {
        return false;
    }
    long left = left_count--;
    if (left > 0 || (left < 0 && !is_lasting)) {
        return false;
    }
    has_failed = true;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN: the linker chooses these names, and the types cannot be in parentheses. */
#define WRAP(type, name, failure, parameters, arguments)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        return must_fail() ? failure : __real_##name arguments;                                    \
    }

// clang-format off
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(int, pthread_create, EAGAIN,
     (pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *context),
     (thread, attributes, run, context))

WRAP(struct event_config *, event_config_new, NULL, (void), ())
WRAP(struct event_base *, event_base_new_with_config, NULL, (const struct event_config *config),
     (config))
WRAP(struct event *, event_new, NULL,
     (struct event_base *base, int fd, short events, event_callback_fn run, void *context),
     (base, fd, events, run, context))
WRAP(struct evbuffer *, evbuffer_new, NULL, (void), ())
WRAP(struct evhttp *, evhttp_new, NULL, (struct event_base *base), (base))
WRAP(struct bufferevent *, bufferevent_socket_new, NULL,
     (struct event_base *base, int fd, int options), (base, fd, options))

WRAP(SSL_CTX *, SSL_CTX_new, NULL, (const SSL_METHOD *method), (method))
WRAP(SSL *, SSL_new, NULL, (SSL_CTX *context), (context))
WRAP(BIO *, BIO_new, NULL, (const BIO_METHOD *method), (method))
WRAP(BIO *, BIO_new_mem_buf, NULL, (const void *data, int size), (data, size))

WRAP(int, nghttp2_option_new, NGHTTP2_ERR_NOMEM, (nghttp2_option **made), (made))
WRAP(int, nghttp2_session_callbacks_new, NGHTTP2_ERR_NOMEM, (nghttp2_session_callbacks **made),
     (made))
WRAP(int, deflateInit2_, Z_MEM_ERROR,
     (z_streamp stream, int level, int method, int bits, int memory, int strategy,
      const char *version, int size),
     (stream, level, method, bits, memory, strategy, version, size))
WRAP(int, inflateInit2_, Z_MEM_ERROR, (z_streamp stream, int bits, const char *version, int size),
     (stream, bits, version, size))
// clang-format on

int __real_accept4(int listener, struct sockaddr *address, socklen_t *size, int flags);
int __wrap_accept4(int listener, struct sockaddr *address, socklen_t *size, int flags) {
    accept_count++;
    return __real_accept4(listener, address, size, flags);
}
/* NOLINTEND */
