/*
 * Each allocation fails in turn, and so does each descriptor. Whatever fails must say so, without a
 * crash, a hang or a wrong reply, and must work again afterwards. ASan finds what is leaked.
 */
#include <dirent.h>
#include <hydra/json.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/rpc/core/certificates.h"
#include "tests/rpc/core/http_rig.h"
#include "tests/rpc/exhaustion/scarcity.h"

#define PATIENCE_MS ((int64_t)DEADLINE_SECONDS * 1000)
#define MOST_ALLOCATIONS 10000
#define MOST_DESCRIPTORS 100
#define FEW 3
#define TARGET_SIZE 128

typedef struct variant {
    const char *scheme;
    bool has_tls;
} variant;

static identity authority;
static identity server_identity;
static const variant *current;
static atomic_int http_warning_count;

/* Returns whether all went well. It must clean up either way. */
typedef bool scenario(void);

static bool accept_failure(const hydra_status *status) {
    if (status->code == HYDRA_OK || status->code == HYDRA_DEADLINE_EXCEEDED ||
        !status->message[0]) {
        fail_msg("not a proper failure: %s: %s", hydra_code_name(status->code), status->message);
    }
    return false;
}

/* ---- Scenarios ---- */

static void count_http_warning(hydra_log_level level, const char *line, void *context) {
    (void)context;
    http_warning_count += level == HYDRA_LOG_WARNING && strstr(line, "cannot accept HTTP");
}

/* Starting the gateway is slow, so only the scenarios that are about it have one. */
static bool start_server(bool has_gateway) {
    hydra_status status = {0};
    /* Without an authority, each try would read all the system's. */
    hydra_tls_options own = {.certificate_pem = server_identity.certificate,
                             .authority_pem = authority.certificate,
                             .optional_client_certificate = true,
                             .key_pem = server_identity.key};
    hydra_tls *tls = current->has_tls ? hydra_tls_create(&own, &status) : NULL;
    hydra_server_options options = {.listen = "127.0.0.1:0",
                                    .http = has_gateway ? "127.0.0.1:0" : NULL,
                                    .workers = 1,
                                    .tls = tls,
                                    .log = count_http_warning};
    server = tls || !current->has_tls ? hydra_server_create(&options, &status) : NULL;
    hydra_tls_destroy(tls);
    if (server) {
        serve_probe(server, &probe);
    }
    return (server && hydra_server_start(server, &status)) || accept_failure(&status);
}

static bool open_own_channel(const hydra_channel_options *given) {
    hydra_status status = {0};
    hydra_channel_options options = *given;
    hydra_tls_options trust = {.authority_pem = authority.certificate};
    options.tls = current->has_tls ? hydra_tls_create(&trust, &status) : NULL;
    char target[TARGET_SIZE];
    snprintf(target, sizeof target, "%s%s", current->scheme, hydra_server_address(server));
    channel =
        options.tls || !current->has_tls ? hydra_channel_open(target, &options, &status) : NULL;
    hydra_tls_destroy(options.tls);
    return channel || accept_failure(&status);
}

static bool call_once(size_t size_bytes, hydra_call_options options) {
    Probe__Blob inner = PROBE__BLOB__INIT;
    Probe__Blob request = PROBE__BLOB__INIT;
    request.data = pattern(size_bytes);
    request.inner = &inner;
    options.timeout_ms = PATIENCE_MS;
    hydra_status status = {0};
    Probe__Blob *reply = options.compress
                             ? probe_probe_blocking_echo(channel, &request, &options, &status)
                             : probe_probe_echo(channel, &request, &options, &status);
    if (!reply) {
        return accept_failure(&status);
    }
    assert_true(is_pattern(reply->data, size_bytes) && reply->inner);
    hydra_message_free(reply);
    return true;
}

static bool call_with_metadata(void) {
    hydra_metadata *sent = hydra_metadata_create();
    hydra_metadata *trailers = hydra_metadata_create();
    hydra_canceller *canceller = hydra_canceller_create();
    bool ok = sent && trailers && canceller && hydra_metadata_add(sent, "a", "b") == HYDRA_OK &&
              call_once(1, (hydra_call_options){
                               .metadata = sent, .trailers = trailers, .canceller = canceller});
    hydra_canceller_destroy(canceller);
    hydra_metadata_destroy(trailers);
    hydra_metadata_destroy(sent);
    return ok;
}

static bool call_back_once(void) {
    ending ending = {0};
    hydra_status status = {0};
    if (!probe_probe_echo_async(channel, &(Probe__Blob)PROBE__BLOB__INIT, NULL, record_ending,
                                &ending, &status)) {
        return accept_failure(&status);
    }
    wait_until(ending.count > 0);
    assert_int_equal(ending.count, 1);
    return ending.status.code == HYDRA_OK || accept_failure(&ending.status);
}

/* A stream that ends well has lost nothing. */
static bool stream_both_ways(void) {
    hydra_status status = {0};
    probe_probe_blocking_chat_stream *stream = probe_probe_blocking_chat(
        channel, &(hydra_call_options){.timeout_ms = PATIENCE_MS}, &status);
    Probe__Blob blob = PROBE__BLOB__INIT;
    blob.data = pattern(KIB);
    while (blob.number < FEW && probe_probe_blocking_chat_write_wait(stream, &blob)) {
        const Probe__Blob *echoed = probe_probe_blocking_chat_read(stream);
        if (!echoed) {
            break;
        }
        assert_int_equal(echoed->number, blob.number++);
    }
    if (!probe_probe_blocking_chat_close(stream, &status)) {
        return accept_failure(&status);
    }
    assert_int_equal(blob.number, FEW);
    return true;
}

static bool make_calls(void) {
    return call_once(1, (hydra_call_options){0}) && call_once(200 * KIB, (hydra_call_options){0}) &&
           call_once(4 * KIB, (hydra_call_options){.compress = true}) && call_with_metadata() &&
           call_back_once() && stream_both_ways();
}

static bool read_metrics(void) {
    hydra_status status = {0};
    char *metrics = hydra_server_metrics(server, &status);
    bool ok = metrics || accept_failure(&status);
    free(metrics);
    return ok;
}

/* The same server and channel must work once there is enough again. */
static void recover(void) {
    hydra_channel_recheck(channel, PATIENCE_MS);
    hydra_status status = {0};
    hydra_call_options options = {.timeout_ms = PATIENCE_MS, .wait_for_ready = true};
    Probe__Blob *reply = NULL;
    for (int tries = 0; !reply && tries < FEW; tries++) {
        reply = probe_probe_echo(channel, &(Probe__Blob)PROBE__BLOB__INIT, &options, &status);
    }
    hydra_message_free(reply);
    assert_status(status, HYDRA_OK, "");
}

static bool serve_and_call(void) {
    return start_server(false) && open_own_channel(&(hydra_channel_options){.max_attempts = 1}) &&
           make_calls() && read_metrics();
}

static bool use_gateway(void) {
    int fd = dial();
    put(fd, BYTES("POST /probe.Probe/Echo HTTP/1.1\r\n" CLOSE JSON "Content-Length: 39\r\n\r\n"
                  "{\"text\":\"alive\",\"inner\":{\"number\":\"7\"}}"));
    read_answer(fd);
    if (!strstr(answer, " 200 OK")) {
        return false;
    }
    assert_answer_has("{\"text\":\"alive\",\"inner\":{\"number\":\"7\"}}");
    return true;
}

static bool serve_over_http(void) {
    return start_server(true) && use_gateway();
}

static bool convert_json(void) {
    static const char text[] = "{\"data\":\"AQI=\",\"text\":\"é\",\"inner\":{\"number\":\"7\"}}";
    const hydra_proto_file *files[] = {&tests_rpc_core_probe_proto};
    hydra_status status = {0};
    hydra_schema *schema = hydra_schema_create(files, 1, &status);
    Probe__Blob *blob = schema ? hydra_json_to_message(schema, &probe__blob__descriptor, text,
                                                       sizeof text - 1, NULL, &status)
                               : NULL;
    Probe__Blob *copy = blob ? hydra_message_copy(&blob->base, &status) : NULL;
    char *written = copy ? hydra_json_from_message(schema, &copy->base, NULL, &status) : NULL;
    char *described = written ? hydra_schema_describe(schema, "probe.Probe", &status) : NULL;
    char *template = described ? hydra_json_template(schema, "probe.Blob", &status) : NULL;
    bool ok = template || accept_failure(&status);
    assert_true(!written || !strcmp(written, text));
    free(template);
    free(described);
    free(written);
    hydra_message_free(copy);
    hydra_message_free(blob);
    hydra_schema_destroy(schema);
    return ok;
}

/* ---- Memory ---- */

static int count_descriptors(void) {
    DIR *listing = opendir("/proc/self/fd");
    require(listing);
    int count = 0;
    while (readdir(listing)) {
        count++;
    }
    closedir(listing);
    return count;
}

static void fail_each_allocation(scenario *run, bool lasts) {
    int descriptor_count = count_descriptors();
    long number = 0;
    for (bool has_failed = true; has_failed; number++) {
        require(number < MOST_ALLOCATIONS);
        scarcity_begin(number, lasts);
        bool ok = run();
        if (lasts) {
            stop_rig(NULL);
        }
        has_failed = scarcity_end();
        assert_true(ok || has_failed);
        if (channel) {
            recover();
        }
        stop_rig(NULL);
        assert_int_equal(count_descriptors(), descriptor_count);
    }
    assert_true(number > FEW);
}

static void calls_survive_each_failed_allocation(void **state) {
    current = *state;
    fail_each_allocation(serve_and_call, false);
}

static void calls_survive_memory_that_stays_short(void **state) {
    current = *state;
    fail_each_allocation(serve_and_call, true);
}

static void the_gateway_survives_each_failed_allocation(void **state) {
    current = *state;
    fail_each_allocation(serve_over_http, false);
    fail_each_allocation(serve_over_http, true);
}

static void json_survives_each_failed_allocation(void **state) {
    (void)state;
    fail_each_allocation(convert_json, false);
}

/* ---- Descriptors ---- */

/* Returns the limit as it was. */
static struct rlimit leave_descriptors(int count) {
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)(lowest_free + count), before.rlim_max});
    return before;
}

static void starting_survives_each_missing_descriptor(void **state) {
    current = *state;
    int descriptor_count = count_descriptors();
    bool ok = false;
    for (int count = 0; !ok; count++) {
        require(count < MOST_DESCRIPTORS);
        struct rlimit before = leave_descriptors(count);
        ok = start_server(true) && open_own_channel(&(hydra_channel_options){0});
        setrlimit(RLIMIT_NOFILE, &before);
        assert_true(count > 0 || !ok);
        if (ok) {
            recover();
        }
        stop_rig(NULL);
        assert_int_equal(count_descriptors(), descriptor_count);
    }
}

static double cpu_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

static double wall_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A slow machine only makes it rest more. */
static void a_server_that_cannot_accept_warns_once_and_rests(void **state) {
    current = *state;
    require(start_server(true) && open_own_channel(&(hydra_channel_options){0}));
    int http_fd = socket(AF_INET, SOCK_STREAM, 0);
    http_warning_count = 0;
    struct rlimit before = leave_descriptors(1);
    ending ending = {0};
    long first_count = scarcity_count_accepts();
    require(probe_probe_echo_async(channel, &(Probe__Blob)PROBE__BLOB__INIT, NULL, record_ending,
                                   &ending, NULL));
    wait_until(scarcity_count_accepts() > first_count + 1);
    dial_on(http_fd);
    wait_until(http_warning_count > 0);
    double wall_start = wall_seconds();
    double cpu_start = cpu_seconds();
    first_count = scarcity_count_accepts();
    wait_until(scarcity_count_accepts() > first_count + FEW);
    double wall = wall_seconds() - wall_start;
    double cpu = cpu_seconds() - cpu_start;
    double tries = (double)(scarcity_count_accepts() - first_count);
    setrlimit(RLIMIT_NOFILE, &before);
    close(http_fd);
    assert_true(tries / wall < 100 && cpu < wall / 2);
    assert_int_equal(http_warning_count, 1);
    wait_until(ending.count == 1);
    assert_status(ending.status, HYDRA_OK, "");
}

static int make_identities(void **state) {
    (void)state;
    authority = make_identity(NULL, "DNS:authority", 1);
    server_identity = make_identity(&authority, "IP:127.0.0.1", 1);
    return 0;
}

#define over(function, variant)                                                                    \
    { #function " over " #variant, function, NULL, stop_rig, &(variant) }

int main(void) {
    static variant framed = {"", false};
    static variant framed_tls = {"", true};
    static variant grpc = {"grpc://", false};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_survives_each_failed_allocation),
        over(calls_survive_each_failed_allocation, framed),
        over(calls_survive_each_failed_allocation, framed_tls),
        over(calls_survive_each_failed_allocation, grpc),
        over(calls_survive_memory_that_stays_short, framed),
        over(calls_survive_memory_that_stays_short, grpc),
        over(the_gateway_survives_each_failed_allocation, framed),
        over(starting_survives_each_missing_descriptor, framed_tls),
        over(a_server_that_cannot_accept_warns_once_and_rests, framed),
    };
    return cmocka_run_group_tests(tests, make_identities, NULL);
}
