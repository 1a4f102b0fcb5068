/* `bench`: keeps a number of identical unary calls in flight, and reports rate and latency. */
#include <hydra/json.h>
#include <hydra/stub.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "cluster/program/memory.h"
#include "hydractl/json_input.h"
#include "hydractl/json_listing.h"
#include "hydractl/latencies.h"
#include "hydractl/remote_schema.h"
#include "hydractl/report.h"
#include "hydractl/schema_cache.h"

#define DEFAULT_CONCURRENCY 16
#define MOST_CONCURRENCY 10000
#define DEFAULT_DURATION_MS 5000
#define DEFAULT_TIMEOUT_MS 30000
#define NS_PER_US 1000
#define NS_PER_MS 1000000
#define NS_PER_SECOND 1000000000
#define CODE_COUNT (HYDRA_UNAUTHENTICATED + 1)

typedef struct plan {
    int64_t concurrency;
    int64_t calls;
    int64_t duration_ms;
} plan;

typedef struct bench {
    plan plan;
    hydra_channel *channel;
    hydra_method method;
    hydra_raw_message request;
    hydra_call_options options;
    int64_t began_ns;
    double seconds;

    pthread_mutex_t lock;
    pthread_cond_t went_idle;
    int64_t started;
    int64_t in_flight;
    latencies latencies;
    int64_t failures[CODE_COUNT];
    hydra_status first_failure;
} bench;

/* Makes one call after another. */
typedef struct lane {
    bench *bench;
    int64_t sent_ns;
} lane;

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* ---- Calling. These hold the lock. ---- */

static void count_failure(bench *bench, const hydra_status *status) {
    bench->failures[status->code < CODE_COUNT ? status->code : HYDRA_UNKNOWN]++;
    if (bench->first_failure.code == HYDRA_OK) {
        bench->first_failure = *status;
    }
}

static void on_event(hydra_call *call, const hydra_event *event, const void *callbacks,
                     void *context);

static void call_again(lane *lane) {
    bench *bench = lane->bench;
    lane->sent_ns = now_ns();
    if (bench->started == bench->plan.calls ||
        (lane->sent_ns - bench->began_ns) / NS_PER_MS >= bench->plan.duration_ms) {
        return;
    }
    bench->started++;
    hydra_listener listener = {.dispatch = on_event, .context = lane};
    hydra_status status;
    if (hydra_stub_call_async(bench->channel, &bench->method, &bench->request.base, &listener,
                              &bench->options, sizeof bench->options, &status)) {
        bench->in_flight++;
    } else {
        count_failure(bench, &status);
    }
}

static void on_event(hydra_call *call, const hydra_event *event, const void *callbacks,
                     void *context) {
    (void)call;
    (void)callbacks;
    if (event->type != HYDRA_EVENT_DONE) {
        return;
    }
    lane *lane = context;
    bench *bench = lane->bench;
    pthread_mutex_lock(&bench->lock);
    if (event->status->code == HYDRA_OK) {
        latencies_add(&bench->latencies, now_ns() - lane->sent_ns);
    } else {
        count_failure(bench, event->status);
    }
    call_again(lane);
    if (--bench->in_flight == 0) {
        pthread_cond_signal(&bench->went_idle);
    }
    pthread_mutex_unlock(&bench->lock);
}

static void measure(bench *bench) {
    static lane lanes[MOST_CONCURRENCY];
    pthread_mutex_lock(&bench->lock);
    bench->began_ns = now_ns();
    for (int64_t i = 0; i < bench->plan.concurrency; i++) {
        lanes[i].bench = bench;
        call_again(&lanes[i]);
    }
    while (bench->in_flight > 0) {
        pthread_cond_wait(&bench->went_idle, &bench->lock);
    }
    bench->seconds = (double)(now_ns() - bench->began_ns) / NS_PER_SECOND;
    pthread_mutex_unlock(&bench->lock);
}

/* ---- Results ---- */

/* The figures in the order shown, or none if no call succeeded. */
static json_t *latency_listing(const latencies *latencies) {
    const struct {
        const char *name;
        double duration_ns;
    } figures[] = {
        {"mean", latencies->count ? latencies->total_ns / (double)latencies->count : 0},
        {"min", (double)latencies->least_ns},
        {"p50", (double)latencies_percentile_ns(latencies, 50)},
        {"p75", (double)latencies_percentile_ns(latencies, 75)},
        {"p90", (double)latencies_percentile_ns(latencies, 90)},
        {"p99", (double)latencies_percentile_ns(latencies, 99)},
        {"p99.9", (double)latencies_percentile_ns(latencies, 99.9)},
        {"max", (double)latencies->most_ns},
    };
    json_t *listing = json_object();
    for (size_t i = 0; latencies->count > 0 && i < COUNT_OF(figures); i++) {
        json_object_set_new(listing, figures[i].name,
                            json_real(figures[i].duration_ns / NS_PER_US));
    }
    return listing;
}

static double calls_per_second(const bench *bench) {
    return bench->seconds > 0 ? (double)bench->latencies.count / bench->seconds : 0;
}

static exit_status print_json(const bench *bench) {
    json_t *failures = json_object();
    for (hydra_code code = 0; code < CODE_COUNT; code++) {
        if (bench->failures[code] > 0) {
            json_object_set_new(failures, hydra_code_name(code),
                                json_integer(bench->failures[code]));
        }
    }
    return listing_print(json_pack("{sI so sf sf so}", "calls", (json_int_t)bench->started,
                                   "failures", failures, "seconds", bench->seconds,
                                   "callsPerSecond", calls_per_second(bench), "latencyMicroseconds",
                                   latency_listing(&bench->latencies)));
}

static exit_status print_summary(const bench *bench) {
    printf("Calls       %" PRId64 " in %.2f s, %" PRId64 " at a time\n", bench->started,
           bench->seconds, bench->plan.concurrency);
    for (hydra_code code = 0; code < CODE_COUNT; code++) {
        if (bench->failures[code] > 0) {
            printf("Failed      %" PRId64 " %s\n", bench->failures[code], hydra_code_name(code));
        }
    }
    printf("Throughput  %.0f calls/s\n", calls_per_second(bench));
    json_t *figures = latency_listing(&bench->latencies);
    const char *heading = "Latency";
    const char *name;
    json_t *value;
    json_object_foreach(figures, name, value) {
        printf("%-12s%-6s%12.1f us\n", heading, name, json_real_value(value));
        heading = "";
    }
    json_decref(figures);
    return EXIT_OK;
}

/* ---- The command ---- */

static bool read_plan(const invocation *invocation, plan *plan) {
    *plan = (struct plan){
        .concurrency = DEFAULT_CONCURRENCY,
        .calls = INT64_MAX,
        .duration_ms = flag_given(invocation, "calls") ? INT64_MAX : DEFAULT_DURATION_MS,
    };
    return flag_integer(invocation, "concurrency", 1, MOST_CONCURRENCY, &plan->concurrency) &&
           flag_integer(invocation, "calls", 1, INT64_MAX, &plan->calls) &&
           flag_seconds(invocation, "duration", &plan->duration_ms);
}

/* The request's data is for free(), even after a failure. */
static bool read_request(const char *source, const hydra_schema *schema, const char *type,
                         schema_cache *cache, hydra_raw_message *request, hydra_status *status) {
    json_input *input = json_input_open(source ? source : "{}", status);
    if (!input) {
        return false;
    }
    const char *json;
    size_t json_bytes;
    hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "give exactly one request");
    if (json_input_next(input, &json, &json_bytes, status) == JSON_INPUT_VALUE) {
        hydra_json_options options = {.find_schema = schema_cache_find, .context = cache};
        request->data = hydra_json_to_bytes(schema, type, json, json_bytes, &request->size_bytes,
                                            &options, status);
    }
    bool is_read =
        request->data &&
        (json_input_next(input, &json, &json_bytes, NULL) == JSON_INPUT_END ||
         hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "more follows the first JSON value"));
    if (!is_read) {
        hydra_status_set(status, status->code, "%s: %s", json_input_name(input), status->message);
    }
    json_input_close(input);
    return is_read;
}

static exit_status measure_and_print(const invocation *invocation, bench *bench) {
    measure(bench);
    exit_status result = flag_given(invocation, "json") ? print_json(bench) : print_summary(bench);
    const hydra_status *failure = &bench->first_failure;
    return failure->code == HYDRA_OK
               ? result
               : report_failure("the first failure was %s: %s", hydra_code_name(failure->code),
                                failure->message);
}

/* Static, since the channel's thread may use it until the channel is destroyed. */
static bench the_bench = {
    .request = HYDRA_RAW_MESSAGE_INIT,
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .went_idle = PTHREAD_COND_INITIALIZER,
};

static exit_status bench_method(const invocation *invocation, const remote *remote,
                                const hydra_schema *schema, const hydra_schema_method *method) {
    if (method->streams_requests || method->streams_replies) {
        return report_failure("%s streams, and bench measures only unary methods", method->name);
    }
    bench *bench = &the_bench;
    bench->channel = remote->channel;
    bench->method = (hydra_method){method->name, &hydra_raw_message_descriptor,
                                   &hydra_raw_message_descriptor, 0};
    bench->options.timeout_ms = remote->timeout_ms ? remote->timeout_ms : DEFAULT_TIMEOUT_MS;
    bench->options.metadata = remote->metadata;
    schema_cache cache;
    schema_cache_init(&cache, remote);
    hydra_status status;
    exit_status result = read_request(flag_value(invocation, "data"), schema, method->request_type,
                                      &cache, &bench->request, &status)
                             ? measure_and_print(invocation, bench)
                             : report_status(&status);
    free((void *)bench->request.data);
    schema_cache_free(&cache);
    return result;
}

static exit_status bench_remote(const invocation *invocation, const remote *remote) {
    return remote_with_method(invocation, remote, bench_method);
}

static exit_status run_bench(const invocation *invocation) {
    return read_plan(invocation, &the_bench.plan) ? remote_run(invocation, bench_remote)
                                                  : EXIT_USAGE;
}

static const flag bench_flags[] = {
    {"data", 'd', "JSON|@FILE|@-", "the request; by default an empty one"},
    {"concurrency", 'c', "N", "keep this many calls in flight; by default 16"},
    {"duration", 0, "SECONDS", "stop after this long; by default 5"},
    {"calls", 'n', "N", "stop after this many calls instead"},
    {"json", 0, NULL, "print the results as JSON"},
    REMOTE_FLAGS,
    {0},
};

const command bench_command = {
    .name = "bench",
    .summary = "Measure a method's throughput and latency",
    .usage = "TARGET package.Service/Method [-d JSON|@FILE|@-]",
    .description = "Repeats one unary call over one channel. Throughput and latency count only\n"
                   "the calls that succeed.",
    .example = "hydractl bench localhost:7000 helloworld.Greeter/SayHello -d '{\"name\": \"Ada\"}'",
    .flags = bench_flags,
    .min_arguments = 2,
    .max_arguments = 2,
    .run = run_bench,
};
