/* The client of rpc_echo: it keeps calls in flight, checks each reply and prints the figures. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/rpc_echo.h"

#define BULK_MESSAGE_BYTES (1024 * 1024)
#define CONNECTING_AT_ONCE 100 /* more could overflow the listener's backlog */

typedef struct load {
    const arguments *arguments;
    hydra_loop *loop;
    hydra_channel **channels;
    long channel_count;
    Bench__Payload payload;
    Bench__Record *record;
    bool has_compared_record;

    bench_echo_flood_stream *stream;
    Bench__Payload stream_payload;
    uint64_t bulk_bytes; /* received while the stopwatch ran */

    long awaited; /* the loop stops when none is left */
    stopwatch stopwatch;
    latencies latencies;
    hydra_status failure;
} load;

/* Makes one call after another. */
typedef struct caller {
    load *load;
    hydra_channel *channel;
    double called_at;
} caller;

static void arrive(load *load) {
    if (--load->awaited == 0) {
        hydra_loop_stop(load->loop);
    }
}

static void await_all(load *load) {
    if (load->awaited > 0) {
        hydra_loop_run(load->loop);
    }
}

static bool is_healthy(const load *load) {
    return load->failure.code == HYDRA_OK;
}

static bool check_reply(load *load, const hydra_status *status, bool is_echo) {
    if (status && status->code != HYDRA_OK) {
        load->failure = *status;
    } else if (!is_echo) {
        hydra_status_set(&load->failure, HYDRA_DATA_LOSS, "a reply differs from its request");
    }
    return is_healthy(load);
}

static bool is_same_payload(const Bench__Payload *sent, const Bench__Payload *reply) {
    return reply->data.len == sent->data.len &&
           (sent->data.len == 0 || !memcmp(reply->data.data, sent->data.data, sent->data.len));
}

static bool encodes_as_sent(const Bench__Record *reply) {
    size_t size_bytes;
    hydra_status status;
    uint8_t *encoded = hydra_message_encode(&reply->base, &size_bytes, &status);
    bool is_same = encoded && size_bytes == ENCODED_RECORD_BYTES &&
                   !memcmp(encoded, ENCODED_RECORD, size_bytes);
    free(encoded);
    return is_same;
}

/* The first reply is compared whole, and the rest by their first, deepest and last parts. */
static bool is_same_record(load *load, const Bench__Record *reply) {
    if (!load->has_compared_record) {
        load->has_compared_record = true;
        return encodes_as_sent(reply);
    }
    const Bench__Record *sent = load->record;
    size_t last = sent->n_files - 1;
    return reply->id == sent->id && reply->owner && reply->owner->place &&
           !strcmp(reply->owner->place->city, sent->owner->place->city) &&
           reply->n_files == sent->n_files &&
           reply->files[last]->size_bytes == sent->files[last]->size_bytes;
}

/* ---- Unary calls ---- */

static void call(caller *caller);

static void count_reply(caller *caller, const hydra_status *status, bool is_echo) {
    load *load = caller->load;
    if ((load->arguments->flags & FLAG_BULK) && load->stopwatch.started_at > 0) {
        latencies_add(&load->latencies, now_seconds() - caller->called_at);
    }
    if (check_reply(load, status, is_echo) && stopwatch_count(&load->stopwatch)) {
        call(caller);
    }
    arrive(load);
}

static void on_payload(const Bench__Payload *reply, const hydra_status *status, void *context) {
    caller *caller = context;
    count_reply(caller, status, reply && is_same_payload(&caller->load->payload, reply));
}

static void on_record(const Bench__Record *reply, const hydra_status *status, void *context) {
    caller *caller = context;
    count_reply(caller, status, reply && is_same_record(caller->load, reply));
}

static void call(caller *caller) {
    load *load = caller->load;
    if (load->arguments->flags & FLAG_BULK) {
        caller->called_at = now_seconds();
    }
    if (load->arguments->flags & FLAG_NESTED) {
        load->awaited += bench_echo_echo_record_async(caller->channel, load->record, NULL,
                                                      on_record, caller, &load->failure);
    } else {
        load->awaited += bench_echo_echo_async(caller->channel, &load->payload, NULL, on_payload,
                                               caller, &load->failure);
    }
}

static void make_calls(load *load) {
    long count = load->channel_count * load->arguments->depth;
    caller *callers = reallocate(NULL, (size_t)count * sizeof *callers);
    for (long i = 0; i < count && is_healthy(load); i++) {
        callers[i] = (caller){.load = load, .channel = load->channels[i % load->channel_count]};
        call(&callers[i]);
    }
    await_all(load);
    free(callers);
}

/* ---- The stream, which is either the thing measured or the bulk beside the calls ---- */

static void on_message(bench_echo_flood_stream *stream, const Bench__Payload *message,
                       void *context) {
    load *load = context;
    const stopwatch *stopwatch = &load->stopwatch;
    if (!check_reply(load, NULL, is_same_payload(&load->stream_payload, message))) {
        hydra_call_cancel(stream->base);
    } else if (load->arguments->flags & FLAG_STREAM) {
        if (!stopwatch_count(&load->stopwatch)) {
            hydra_call_cancel(stream->base);
        }
    } else if (stopwatch->started_at > 0 && stopwatch->elapsed < stopwatch->seconds) {
        load->bulk_bytes += message->data.len;
    }
}

static void on_stream_done(bench_echo_flood_stream *stream, const hydra_status *status,
                           void *context) {
    (void)stream;
    load *load = context;
    if (is_healthy(load) && load->stopwatch.elapsed < load->stopwatch.seconds) {
        hydra_status_set(&load->failure, HYDRA_ABORTED, "the stream ended early: %s",
                         status->message);
    }
    if (load->arguments->flags & FLAG_STREAM) {
        arrive(load);
    }
}

static bool open_stream(load *load, size_t size_bytes) {
    static const bench_echo_flood_callbacks callbacks = {.message = on_message,
                                                         .done = on_stream_done};
    load->stream_payload.data = (ProtobufCBinaryData){size_bytes, make_payload(size_bytes)};
    load->stream = bench_echo_flood_async(load->channels[0], &load->stream_payload, NULL,
                                          &callbacks, load, &load->failure);
    return load->stream != NULL;
}

/* ---- A run ---- */

static void on_connected(const Bench__Payload *reply, const hydra_status *status, void *load) {
    check_reply(load, status, reply != NULL);
    arrive(load);
}

/* A channel connects at its first call, so each makes one before the stopwatch starts. */
static bool connect_all(load *load, hydra_tls *tls) {
    hydra_channel_options options = {.loop = load->loop, .tls = tls};
    load->channels = reallocate(NULL, load->arguments->connections * sizeof *load->channels);
    while (load->channel_count < load->arguments->connections && is_healthy(load)) {
        hydra_channel *channel =
            hydra_channel_open(load->arguments->address, &options, &load->failure);
        if (channel) {
            load->channels[load->channel_count++] = channel;
            load->awaited += bench_echo_echo_async(channel, &load->payload, NULL, on_connected,
                                                   load, &load->failure);
        }
        if (load->awaited == CONNECTING_AT_ONCE) {
            await_all(load);
        }
    }
    await_all(load);
    return is_healthy(load);
}

static void run(load *load) {
    unsigned flags = load->arguments->flags;
    if (flags & FLAG_STREAM) {
        load->awaited += open_stream(load, load->arguments->bytes);
        await_all(load);
    } else if (!(flags & FLAG_BULK) || open_stream(load, BULK_MESSAGE_BYTES)) {
        make_calls(load);
    }
}

static void print_figures(load *load) {
    stopwatch_print(&load->stopwatch);
    if (load->arguments->flags & FLAG_BULK) {
        latencies_print(&load->latencies);
        printf("%.0f Mbit/s\n", (double)load->bulk_bytes * 8 / 1e6 / load->stopwatch.elapsed);
    }
}

static void release(load *load) {
    bench_echo_flood_destroy(load->stream);
    for (long i = 0; i < load->channel_count; i++) {
        hydra_channel_destroy(load->channels[i]);
    }
    free(load->channels);
    free(load->payload.data.data);
    free(load->stream_payload.data.data);
    free(load->latencies.seconds);
    hydra_message_free(load->record);
}

bool measure(const arguments *arguments, hydra_loop *loop, hydra_tls *tls, hydra_status *status) {
    load load = {.arguments = arguments,
                 .loop = loop,
                 .payload = BENCH__PAYLOAD__INIT,
                 .stream_payload = BENCH__PAYLOAD__INIT};
    load.payload.data = (ProtobufCBinaryData){arguments->bytes, make_payload(arguments->bytes)};
    load.record = hydra_message_decode(&bench__record__descriptor, ENCODED_RECORD,
                                       ENCODED_RECORD_BYTES, &load.failure);
    stopwatch_start(&load.stopwatch, arguments);
    if (load.record && connect_all(&load, tls)) {
        run(&load);
    }
    *status = load.failure;
    if (is_healthy(&load)) {
        print_figures(&load);
    }
    release(&load);
    return status->code == HYDRA_OK;
}
