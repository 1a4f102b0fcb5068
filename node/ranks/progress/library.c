/*
 * Preloaded into every rank, to mend a hang in MPICH 4.0. Its MPI_Finalize closes its UCX
 * endpoints, and then waits at a PMI barrier in a plain read(). Over TCP an endpoint closes only
 * once its peer has answered, so a rank that is already at the barrier stalls a slower one for
 * ever. Here that read() keeps UCX answering. Any other call, and any other program, is left as it
 * is.
 */
#include <dlfcn.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UCX_LIBRARY "libucp.so.0"

/* MPICH has one for each of its virtual interfaces. */
#define MAX_WORKERS 64

#define REST_MS 1

/* As in <ucp/api/ucp.h>, whose status is one byte, and 0 for success. */
typedef signed char create_function(void *context, const void *parameters, void **worker);
typedef void *disconnect_function(void *endpoint);
typedef unsigned progress_function(void *worker);
typedef void destroy_function(void *worker);
typedef ssize_t read_function(int descriptor, void *buffer, size_t size_bytes);

create_function ucp_worker_create;
disconnect_function ucp_disconnect_nb;
destroy_function ucp_worker_destroy;

/* Only MPI_Init and MPI_Finalize touch these. */
static void *workers[MAX_WORKERS];
static size_t worker_count;

/* The PMI socket while MPICH is closing down, and otherwise -1. */
static atomic_int barrier_socket = -1;

static read_function *next_read;

/* A program built with -fsanitize=address would refuse to start with anything preloaded. */
const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}

/* RTLD_NEXT does not reach the libraries of a module that was loaded privately, as Python's are. */
static void *find_in_ucx(const char *name) {
    void *found = dlsym(RTLD_NEXT, name);
    void *library = found ? NULL : dlopen(UCX_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    if (library) {
        found = dlsym(library, name);
        dlclose(library);
    }
    if (!found) {
        abort();
    }
    return found;
}

static bool is_in_mpich(const void *address) {
    Dl_info place;
    return dladdr(address, &place) && place.dli_fname && strstr(place.dli_fname, "/libmpi");
}

signed char ucp_worker_create(void *context, const void *parameters, void **worker) {
    create_function *create = find_in_ucx("ucp_worker_create");
    signed char status = create(context, parameters, worker);
    if (status == 0 && is_in_mpich(__builtin_return_address(0)) && worker_count < MAX_WORKERS) {
        workers[worker_count++] = *worker;
    }
    return status;
}

void *ucp_disconnect_nb(void *endpoint) {
    const char *socket = getenv("PMI_FD");
    if (barrier_socket < 0 && socket && is_in_mpich(__builtin_return_address(0))) {
        barrier_socket = (int)strtol(socket, NULL, 10);
    }
    disconnect_function *disconnect = find_in_ucx("ucp_disconnect_nb");
    return disconnect(endpoint);
}

void ucp_worker_destroy(void *worker) {
    if (is_in_mpich(__builtin_return_address(0))) {
        barrier_socket = -1;
        worker_count = 0;
    }
    destroy_function *destroy = find_in_ucx("ucp_worker_destroy");
    destroy(worker);
}

static void answer_peers_until_readable(int socket) {
    progress_function *progress = find_in_ucx("ucp_worker_progress");
    unsigned event_count;
    do {
        event_count = 0;
        for (size_t i = 0; i < worker_count; i++) {
            event_count += progress(workers[i]);
        }
    } while (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1,
                  event_count > 0 ? 0 : REST_MS) <= 0);
}

/* Beforehand, since read() may be called where dlsym() may not, as in a signal's handler. */
__attribute__((constructor)) static void find_next_read(void) {
    next_read = dlsym(RTLD_NEXT, "read");
}

ssize_t read(int fd, void *buf, size_t nbytes) {
    if (fd >= 0 && fd == barrier_socket) {
        answer_peers_until_readable(fd);
    }
    return next_read ? next_read(fd, buf, nbytes) : syscall(SYS_read, fd, buf, nbytes);
}
