/* Errands. */
#include "node/monitor/errand.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdalign.h>
#include <string.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/daemon.h"
#include "cluster/program/memory.h"

struct errand {
    errand_order order;
    struct event *answer;
};

/* The thread's own. */
typedef struct assignment {
    void (*work)(const char *root, void *data);
    char *root;
    int answer;
    size_t size_bytes;
    alignas(max_align_t) char data[PIPE_BUF];
} assignment;

static void free_assignment(assignment *assignment) {
    close(assignment->answer);
    free(assignment->root);
    free(assignment);
}

static void *run(void *context) {
    assignment *assignment = context;
    assignment->work(assignment->root, assignment->data);
    hy_write_all(assignment->answer, assignment->data, assignment->size_bytes);
    free_assignment(assignment);
    return NULL;
}

/* With every signal blocked, so that they all go to the loop. */
static bool start_thread(assignment *assignment) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool ok = pthread_create(&thread, NULL, run, assignment) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (ok) {
        pthread_detach(thread);
    }
    return ok;
}

void errand_abandon(errand *errand) {
    if (errand) {
        event_close(&errand->answer);
        free(errand);
    }
}

static void on_answer(evutil_socket_t fd, short events, void *context) {
    (void)events;
    errand *errand = context;
    errand_order order = errand->order;
    ssize_t size = read(fd, order.data, order.size_bytes);
    (void)size; /* a pipe gives so small a write whole or not at all */
    errand_abandon(errand);
    order.done(order.context);
}

errand *errand_start(struct event_base *base, const errand_order *order) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return NULL;
    }
    assignment *assignment = allocate(1, sizeof *assignment);
    assignment->work = order->work;
    assignment->root = copy_text(order->root);
    assignment->answer = ends[1];
    assignment->size_bytes = order->size_bytes;
    memcpy(assignment->data, order->data, order->size_bytes);
    if (!start_thread(assignment)) {
        free_assignment(assignment);
        close(ends[0]);
        return NULL;
    }
    errand *errand = allocate(1, sizeof *errand);
    errand->order = *order;
    errand->answer = must(event_new(base, ends[0], EV_READ, on_answer, errand));
    event_add(errand->answer, NULL);
    return errand;
}
