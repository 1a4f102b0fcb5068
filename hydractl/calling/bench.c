/* `bench`: repeats one call, and reports rate and latency. */
#include <inttypes.h>
#include <stdlib.h>

#include "cluster/program/memory.h"
#include "hydractl/calling/load.h"
#include "hydractl/calling/remote_names.h"
#include "hydractl/calling/request_reader.h"
#include "hydractl/calling/schema_cache.h"
#include "hydractl/json_listing.h"
#include "hydractl/report.h"

#define DEFAULT_CONCURRENCY 16
#define DEFAULT_DURATION_MS 5000
#define DEFAULT_TIMEOUT_MS 30000
#define NS_PER_US 1000
#define FEW_PER_SECOND 100

/* A stream's requests are held in memory, to be sent again by every call. */
#define MOST_REQUESTS 1000000
#define MOST_REQUESTS_MIB 128
#define MIB ((size_t)1 << 20)

/* The flags fill in their part before there is a channel. */
static load_plan plan;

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

static double per_second(const load_results *results, double count) {
    return results->seconds > 0 ? count / results->seconds : 0;
}

static double calls_per_second(const load_results *results) {
    return per_second(results, (double)results->latencies.count);
}

static double requests_per_second(const load_results *results) {
    return calls_per_second(results) * (double)plan.request_count;
}

static double replies_per_second(const load_results *results) {
    return plan.method.flags & HYDRA_STREAMS_REPLIES
               ? per_second(results, (double)results->streamed_replies)
               : calls_per_second(results);
}

static exit_status print_json(const load_results *results) {
    json_t *failures = json_object();
    for (hydra_code code = 0; code < CODE_COUNT; code++) {
        if (results->failures[code] > 0) {
            json_object_set_new(failures, hydra_code_name(code),
                                json_integer(results->failures[code]));
        }
    }
    return listing_print(json_pack(
        "{sI so sf sf sf sf so}", "calls", (json_int_t)results->calls, "failures", failures,
        "seconds", results->seconds, "callsPerSecond", calls_per_second(results),
        "requestsPerSecond", requests_per_second(results), "repliesPerSecond",
        replies_per_second(results), "latencyMicroseconds", latency_listing(&results->latencies)));
}

/* A long stream may make only a few calls a second. */
static void print_rate(const char *heading, double rate, const char *unit) {
    printf("%-12s%.*f %s/s\n", heading, rate > 0 && rate < FEW_PER_SECOND ? 2 : 0, rate, unit);
}

static exit_status print_summary(const load_results *results) {
    printf("Calls       %" PRId64 " in %.2f s, up to %" PRId64 " at a time\n", results->calls,
           results->seconds, plan.concurrency < results->calls ? plan.concurrency : results->calls);
    for (hydra_code code = 0; code < CODE_COUNT; code++) {
        if (results->failures[code] > 0) {
            printf("Failed      %" PRId64 " %s\n", results->failures[code], hydra_code_name(code));
        }
    }
    print_rate("Throughput", calls_per_second(results), "calls");
    if (plan.method.flags & HYDRA_STREAMS_REQUESTS) {
        print_rate("", requests_per_second(results), "requests");
    }
    if (plan.method.flags & HYDRA_STREAMS_REPLIES) {
        print_rate("", replies_per_second(results), "replies");
    }
    json_t *figures = latency_listing(&results->latencies);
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

static bool read_plan(const invocation *invocation) {
    plan.concurrency = DEFAULT_CONCURRENCY;
    plan.calls = INT64_MAX;
    plan.duration_ms = flag_given(invocation, "calls") ? INT64_MAX : DEFAULT_DURATION_MS;
    return flag_integer(invocation, "concurrency", 1, MOST_CONCURRENCY, &plan.concurrency) &&
           flag_integer(invocation, "calls", 1, INT64_MAX, &plan.calls) &&
           flag_seconds(invocation, "duration", &plan.duration_ms);
}

static void add_request(const hydra_raw_message *request) {
    plan.requests = grow(plan.requests, plan.request_count, sizeof *request);
    plan.requests[plan.request_count++] = *request;
}

static bool read_requests(request_reader *reader) {
    hydra_raw_message request;
    if (!reader->method->streams_requests) {
        bool is_read = request_reader_only(reader, &request);
        add_request(&request);
        return is_read;
    }
    size_t total_bytes = 0;
    json_input_result result;
    while ((result = request_reader_next(reader, &request)) == JSON_INPUT_VALUE) {
        add_request(&request);
        total_bytes += request.size_bytes;
        if (plan.request_count > MOST_REQUESTS || total_bytes > MOST_REQUESTS_MIB * MIB) {
            return hydra_status_set(&reader->failure, HYDRA_RESOURCE_EXHAUSTED,
                                    "%s: bench holds at most %d requests and %d MiB; give fewer, "
                                    "since every call sends them all",
                                    json_input_name(reader->input), MOST_REQUESTS,
                                    MOST_REQUESTS_MIB);
        }
    }
    return result == JSON_INPUT_END;
}

static void free_requests(void) {
    for (size_t i = 0; i < plan.request_count; i++) {
        free((void *)plan.requests[i].data);
    }
    free(plan.requests);
}

static exit_status measure_and_print(const invocation *invocation) {
    const load_results *results = load_run(&plan);
    exit_status result =
        flag_given(invocation, "json") ? print_json(results) : print_summary(results);
    const hydra_status *failure = &results->first_failure;
    return failure->code == HYDRA_OK
               ? result
               : report_failure("the first failure was %s: %s", hydra_code_name(failure->code),
                                failure->message);
}

static exit_status bench_method(const invocation *invocation, const remote *remote,
                                const hydra_schema *schema, const hydra_schema_method *method) {
    plan.channel = remote->channel;
    plan.method = (hydra_method){
        .name = method->name,
        .request = &hydra_raw_message_descriptor,
        .reply = &hydra_raw_message_descriptor,
        .flags = (method->streams_requests ? HYDRA_STREAMS_REQUESTS : 0) |
                 (method->streams_replies ? HYDRA_STREAMS_REPLIES : 0),
    };
    plan.options.timeout_ms = remote->timeout_ms ? remote->timeout_ms : DEFAULT_TIMEOUT_MS;
    plan.options.metadata = remote->metadata;
    schema_cache cache;
    schema_cache_init(&cache, remote);
    request_reader reader = {
        .schema = schema,
        .method = method,
        .json = {.find_schema = schema_cache_find, .context = &cache},
    };
    bool is_read =
        request_reader_open(&reader, flag_value(invocation, "data")) && read_requests(&reader);
    exit_status result = is_read ? measure_and_print(invocation) : report_status(&reader.failure);
    free_requests();
    request_reader_close(&reader);
    schema_cache_free(&cache);
    return result;
}

static exit_status bench_remote(const invocation *invocation, const remote *remote) {
    return remote_with_method(invocation, remote, bench_method);
}

static exit_status run_bench(const invocation *invocation) {
    return check_data_flag(invocation) && read_plan(invocation)
               ? remote_run(invocation, bench_remote)
               : EXIT_USAGE;
}

static const flag bench_flags[] = {
    {"data", 'd', "JSON|@FILE|@-", "the request, or for a stream several in a row"},
    {"concurrency", 'c', "N", "keep this many calls in flight (16)"},
    {"duration", 0, "SECONDS", "stop after this long (5)"},
    {"calls", 'n', "N", "stop after this many calls instead"},
    {"json", 0, NULL, "print the results as JSON"},
    REMOTE_FLAGS,
    {0},
};

const command bench_command = {
    .name = "bench",
    .summary = "Measure a method's throughput and latency",
    .usage = "TARGET package.Service/Method [-d JSON|@FILE|@-]",
    .description = "Repeats one call over one channel. A streaming call sends every request and\n"
                   "reads every reply. Throughput and latency count only the calls that succeed.\n"
                   "Ctrl-C stops early and prints the results.",
    .example = "hydractl bench localhost:7000 helloworld.Greeter/SayHello -d '{\"name\": \"Ada\"}'",
    .flags = bench_flags,
    .min_arguments = 2,
    .max_arguments = 2,
    .run = run_bench,
};
