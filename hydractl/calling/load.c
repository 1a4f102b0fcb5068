/* Lanes that each make one call after another, from the callbacks of the channel's thread. */
#include "hydractl/calling/load.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#define NS_PER_MS 1000000
#define NS_PER_SECOND 1000000000

/* Each has its own lock, so that starting the later ones does not add to the first ones' latency.
 */
typedef struct lane {
    pthread_mutex_t lock;
    int64_t began_ns;
    size_t sent_count;
    int64_t streamed_replies;
} lane;

/* Static, since the channel's thread may use the locks until the channel is destroyed. */
static struct {
    const load_plan *plan;
    int64_t began_ns;
    lane lanes[MOST_CONCURRENCY];

    pthread_mutex_t lock; /* for the rest; taken after a lane's */
    pthread_cond_t went_idle;
    int64_t in_flight;
    load_results results;
} load = {.lock = PTHREAD_MUTEX_INITIALIZER, .went_idle = PTHREAD_COND_INITIALIZER};

static atomic_bool is_interrupted;

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* ---- Counting ---- */

/* Returns whether another call is wanted. If so, count_end() must follow. */
static bool count_start(int64_t at_ns) {
    pthread_mutex_lock(&load.lock);
    bool is_wanted = !is_interrupted && load.results.calls < load.plan->calls &&
                     (at_ns - load.began_ns) / NS_PER_MS < load.plan->duration_ms;
    load.results.calls += is_wanted;
    load.in_flight += is_wanted;
    pthread_mutex_unlock(&load.lock);
    return is_wanted;
}

static void count_end(const hydra_status *status, int64_t duration_ns, int64_t streamed_replies) {
    load_results *results = &load.results;
    pthread_mutex_lock(&load.lock);
    if (status->code == HYDRA_OK) {
        latencies_add(&results->latencies, duration_ns);
        results->streamed_replies += streamed_replies;
    } else {
        results->failures[status->code < CODE_COUNT ? status->code : HYDRA_UNKNOWN]++;
        if (results->first_failure.code == HYDRA_OK) {
            results->first_failure = *status;
        }
    }
    if (--load.in_flight == 0) {
        pthread_cond_signal(&load.went_idle);
    }
    pthread_mutex_unlock(&load.lock);
}

/* ---- With the lane's lock held ---- */

static void send_while_room(lane *lane, hydra_call *call) {
    for (; lane->sent_count < load.plan->request_count; lane->sent_count++) {
        if (hydra_stub_send(call, &load.plan->requests[lane->sent_count].base) != HYDRA_SENT) {
            return;
        }
    }
    hydra_call_close_send(call);
}

static void on_event(hydra_call *call, const hydra_event *event, const void *callbacks,
                     void *context);

static void call_again(lane *lane) {
    const load_plan *plan = load.plan;
    lane->began_ns = now_ns();
    lane->sent_count = 0;
    lane->streamed_replies = 0;
    if (!count_start(lane->began_ns)) {
        return;
    }
    bool streams = plan->method.flags & HYDRA_STREAMS_REQUESTS;
    hydra_listener listener = {.dispatch = on_event, .context = lane, .takes_messages = true};
    hydra_status status;
    hydra_call *call =
        hydra_stub_open(plan->channel, &plan->method, streams ? NULL : &plan->requests->base,
                        &listener, &plan->options, sizeof plan->options, &status);
    if (!call) {
        count_end(&status, 0, 0);
    } else if (streams) {
        send_while_room(lane, call);
    }
}

/* The next call is counted first, so that the load never looks idle between two. */
static void finish_call(lane *lane, hydra_call *call, const hydra_status *status) {
    int64_t duration_ns = now_ns() - lane->began_ns;
    int64_t streamed_replies = lane->streamed_replies;
    call_again(lane);
    count_end(status, duration_ns, streamed_replies);
    hydra_call_destroy(call);
}

/* ---- Running ---- */

static void on_event(hydra_call *call, const hydra_event *event, const void *callbacks,
                     void *context) {
    (void)callbacks;
    lane *lane = context;
    pthread_mutex_lock(&lane->lock);
    if (event->type == HYDRA_EVENT_MESSAGE) {
        lane->streamed_replies++;
    } else if (event->type == HYDRA_EVENT_WRITABLE) {
        send_while_room(lane, call);
    } else if (event->type == HYDRA_EVENT_DONE) {
        finish_call(lane, call, event->status);
    }
    pthread_mutex_unlock(&lane->lock);
}

static void start_lane(lane *lane) {
    pthread_mutex_init(&lane->lock, NULL);
    pthread_mutex_lock(&lane->lock);
    call_again(lane);
    pthread_mutex_unlock(&lane->lock);
}

static void on_interrupt(int signal) {
    (void)signal;
    is_interrupted = true;
}

const load_results *load_run(const load_plan *plan) {
    struct sigaction once = {.sa_handler = on_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    struct sigaction before;
    sigaction(SIGINT, &once, &before);
    load.plan = plan;
    load.began_ns = now_ns();
    for (int64_t i = 0; i < plan->concurrency; i++) {
        start_lane(&load.lanes[i]);
    }
    pthread_mutex_lock(&load.lock);
    while (load.in_flight > 0) {
        pthread_cond_wait(&load.went_idle, &load.lock);
    }
    load.results.seconds = (double)(now_ns() - load.began_ns) / NS_PER_SECOND;
    pthread_mutex_unlock(&load.lock);
    sigaction(SIGINT, &before, NULL);
    return &load.results;
}
