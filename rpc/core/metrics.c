/* Counting a server's calls, and writing the counts in Prometheus's text format. */
#include "rpc/core/metrics.h"

#include <inttypes.h>
#include <stdlib.h>

#include "rpc/base/clock.h"
#include "rpc/codec/text.h"
#include "rpc/core/registry.h"

#define CALLS "hydra_server_calls_total"
#define LATENCY "hydra_server_call_duration_seconds"
#define UNKNOWN_METHOD "unknown"

/* The labels are spelled out, because printf() writes fractions by the locale. */
static const struct {
    int64_t most_us;
    const char *label;
} buckets[LATENCY_BUCKET_COUNT] = {
    {25, "2.5e-05"},  {50, "5e-05"},    {100, "0.0001"},  {250, "0.00025"}, {500, "0.0005"},
    {1000, "0.001"},  {2500, "0.0025"}, {5000, "0.005"},  {10000, "0.01"},  {25000, "0.025"},
    {50000, "0.05"},  {100000, "0.1"},  {250000, "0.25"}, {500000, "0.5"},  {1000000, "1"},
    {2500000, "2.5"}, {5000000, "5"},   {10000000, "10"}, {60000000, "60"}, {INT64_MAX, "+Inf"},
};

tally *hy_tallies_create(size_t count) {
    tally *tallies = aligned_alloc(alignof(tally), count * sizeof(tally));
    return tallies ? memset(tallies, 0, count * sizeof(tally)) : NULL;
}

static void add(_Atomic uint64_t *counter, uint64_t amount, bool is_shared) {
    if (is_shared) {
        atomic_fetch_add_explicit(counter, amount, memory_order_release);
    } else {
        uint64_t count = atomic_load_explicit(counter, memory_order_relaxed);
        atomic_store_explicit(counter, count + amount, memory_order_release);
    }
}

void hy_tally_add(tally *tallies, size_t worker_number, hydra_code code, int64_t elapsed_us) {
    size_t bucket = 0;
    while (elapsed_us > buckets[bucket].most_us) {
        bucket++;
    }
    tally *own = &tallies[worker_number];
    bool is_shared = worker_number == 0;
    add(&own->total_us, (uint64_t)elapsed_us, is_shared);
    add(&own->by_latency[bucket], 1, is_shared);
    add(&own->by_code[(unsigned)code < CODE_COUNT ? code : HYDRA_UNKNOWN], 1, is_shared);
}

/* One method's tallies, added up. */
typedef struct totals {
    const char *method;
    uint64_t total_us;
    uint64_t by_code[CODE_COUNT];
    uint64_t up_to_latency[LATENCY_BUCKET_COUNT];
} totals;

static totals add_up(const char *method, const tally *tallies, size_t count) {
    totals sum = {.method = method};
    for (const tally *each = tallies; each < tallies + count; each++) {
        for (size_t code = 0; code < CODE_COUNT; code++) {
            sum.by_code[code] += each->by_code[code];
        }
        uint64_t running = 0;
        for (size_t bucket = 0; bucket < LATENCY_BUCKET_COUNT; bucket++) {
            running += each->by_latency[bucket];
            sum.up_to_latency[bucket] += running;
        }
        sum.total_us += each->total_us;
    }
    return sum;
}

/* A name given to hydra_stub_serve() may hold anything. */
static void start_sample(text_builder *text, const char *metric, const char *method) {
    hy_text_format(text, "%s{method=\"", metric);
    for (; *method; method++) {
        hy_text_add(text, strchr("\\\"\n", *method) ? "\\" : "");
        hy_text_add_bytes(text, *method == '\n' ? "n" : method, 1);
    }
    hy_text_add(text, "\"");
}

/* OK is written even at zero, so that a rate can be taken from a method's first call on. */
static void write_calls(text_builder *text, const totals *sum) {
    for (hydra_code code = HYDRA_OK; code < CODE_COUNT; code++) {
        if (code == HYDRA_OK || sum->by_code[code] > 0) {
            start_sample(text, CALLS, sum->method);
            hy_text_format(text, ",code=\"%s\"} %" PRIu64 "\n", hydra_code_name(code),
                           sum->by_code[code]);
        }
    }
}

static void write_latency(text_builder *text, const totals *sum) {
    uint64_t count = sum->up_to_latency[LATENCY_BUCKET_COUNT - 1];
    if (count == 0) {
        return;
    }
    for (size_t bucket = 0; bucket < LATENCY_BUCKET_COUNT; bucket++) {
        start_sample(text, LATENCY "_bucket", sum->method);
        hy_text_format(text, ",le=\"%s\"} %" PRIu64 "\n", buckets[bucket].label,
                       sum->up_to_latency[bucket]);
    }
    start_sample(text, LATENCY "_sum", sum->method);
    hy_text_format(text, "} %" PRIu64 ".%06" PRIu64 "\n", sum->total_us / MICROSECONDS_PER_SECOND,
                   sum->total_us % MICROSECONDS_PER_SECOND);
    start_sample(text, LATENCY "_count", sum->method);
    hy_text_format(text, "} %" PRIu64 "\n", count);
}

static void write_each_method(text_builder *text, const registry *registry,
                              void (*write)(text_builder *, const totals *)) {
    const route *routes = (const route *)registry->routes.data;
    for (size_t i = 0; i < registry->routes.size / sizeof *routes; i++) {
        totals sum =
            add_up(routes[i].binding.method->name, routes[i].tallies, registry->tally_count);
        write(text, &sum);
    }
    totals sum = add_up(UNKNOWN_METHOD, registry->unknown_tallies, registry->tally_count);
    write(text, &sum);
}

char *hy_metrics_write(const registry *registry, hydra_status *status) {
    text_builder text = {.max_bytes = SIZE_MAX / 2, .limit_name = "memory"};
    hy_text_add(&text, "# HELP " CALLS " Calls that have ended, by method and status code.\n"
                       "# TYPE " CALLS " counter\n");
    write_each_method(&text, registry, write_calls);
    hy_text_add(&text, "# HELP " LATENCY " The time from a call's arrival to its end.\n"
                       "# TYPE " LATENCY " histogram\n");
    write_each_method(&text, registry, write_latency);
    return hy_text_finish(&text, status);
}
