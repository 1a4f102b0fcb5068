/*
 * The framed protocol: a dialer and a listener are joined, and the input says what each owner does,
 * how their bytes are split, and which other bytes each is given. Until there are such other bytes,
 * every message must arrive intact and in order, and neither end may see a protocol error.
 * Bytes pass as through a socket, so chunks are lent as they leave and land as they arrive.
 *
 * The input is each end's limits and then steps. A step's first byte chooses the end and the step.
 */
#include <stdlib.h>

#include "rpc/base/clock.h"
#include "rpc/transport/frame.h"
#include "tests/fuzz/end.h"

/* These keep one input quick. A conversation that is cut short is not checked for being stuck. */
#define MOST_STEPS 256
#define MOST_ROUNDS 64

#define LARGEST_SIZE_SHIFT 12

typedef enum step {
    STEP_DELIVER_ALL,
    STEP_DELIVER_SOME,
    STEP_OPEN,
    STEP_ACT,
    STEP_TEND,
    STEP_PING,
    STEP_DRAIN,
    STEP_FORGE_BYTES,
    STEP_FORGE_FRAME,
    STEP_WRITE,
    STEP_READ,
    STEP_COUNT,
} step;

#define DIALER(step) (2 * (step))
#define LISTENER(step) (2 * (step) + 1)

static void add_seed(slice steps) {
    static const uint8_t limits[][10] = {
        {0}, {1, 1, 0, 3, 0, 1, 1, 0, 3, 0}, {0, 4, 0, 0, 0, 0, 4, 0, 0, 0}};
    for (size_t i = 0; i < COUNT(limits); i++) {
        fuzz_add_seed((slice){limits[i], sizeof limits[i]}, steps);
    }
}

#define SEED(...) add_seed((slice){(const uint8_t[]){__VA_ARGS__}, sizeof(uint8_t[]){__VA_ARGS__}})
#define GREET DIALER(STEP_DELIVER_ALL), LISTENER(STEP_DELIVER_ALL)
#define OPEN(habits) GREET, DIALER(STEP_OPEN), (habits), DIALER(STEP_DELIVER_ALL), (habits)

#define WRITE_AND_READ(end) end(STEP_WRITE), 255, 12, end(STEP_READ), 255, 12

void fuzz_make_seeds(void) {
    SEED(OPEN(0), DIALER(STEP_ACT), 0, CALL_SEND, 250, 11, DIALER(STEP_WRITE), 99, 9,
         DIALER(STEP_READ), 9, 8, WRITE_AND_READ(DIALER), LISTENER(STEP_DELIVER_ALL),
         WRITE_AND_READ(DIALER), DIALER(STEP_PING), WRITE_AND_READ(DIALER));
    SEED(OPEN(0), DIALER(STEP_ACT), 0, CALL_SEND_LAST, 9, 0, DIALER(STEP_DELIVER_SOME), 5);
    SEED(OPEN(3), LISTENER(STEP_ACT), 0, CALL_SEND, 200, 1, GREET, LISTENER(STEP_DRAIN), 0);
    SEED(OPEN(7), DIALER(STEP_ACT), 0, CALL_SEND, 200, 11, GREET, LISTENER(STEP_TEND), 40);
    for (int type = FRAME_SETTINGS; type <= FRAME_GOAWAY; type++) {
        SEED(OPEN(0), DIALER(STEP_FORGE_FRAME), type, 0, 1, 6, 0, 0, 0, 0, 0, 0);
        SEED(OPEN(0), LISTENER(STEP_FORGE_FRAME), type, 0, 1, 6, 0, 0, 0, 0, 0, 0);
    }
    SEED(LISTENER(STEP_FORGE_BYTES), PREFACE_BYTES, 0x89, 'H', 'Y', 'D', 'R', 'A', 0, 1,
         LISTENER(STEP_FORGE_FRAME), FRAME_SETTINGS, 0, 0, SETTING_BYTES, 0, 2, 0, 0, 1, 0);
}

/* An allocation of exactly their size lets the sanitizer see a read past the bytes. */
static void receive(end *end, slice bytes) {
    if (bytes.size > 0) {
        uint8_t *copy = malloc(bytes.size);
        require(copy);
        memcpy(copy, bytes.data, bytes.size);
        hy_session_receive(&end->session, (slice){copy, bytes.size});
        free(copy);
    }
}

static void write_socket(end *from, size_t most_bytes) {
    session *session = &from->session;
    loan loan = hy_session_fill_lending(session);
    size_t own_bytes = hy_min(session->output.size, most_bytes);
    size_t lent_bytes = hy_min(loan.bytes.size, most_bytes - own_bytes);
    require(hy_buffer_append(&from->in_flight, session->output.data, own_bytes));
    require(hy_buffer_append(&from->in_flight, loan.bytes.data, lent_bytes));
    hy_session_end_loan(session, &loan, own_bytes + lent_bytes);
}

static void land(end *to, const landing *place, slice bytes) {
    require(place->size_bytes <= to->settings.max_chunk_bytes);
    uint8_t *scratch = malloc(bytes.size);
    require(scratch);
    size_t header_bytes = hy_min(bytes.size, place->header_bytes);
    memcpy(scratch, bytes.data, header_bytes);
    memcpy(place->data, bytes.data + header_bytes, bytes.size - header_bytes);
    hy_session_receive_landed(&to->session, place, scratch, bytes.size);
    free(scratch);
}

static void read_socket(end *from, end *to, size_t most_bytes) {
    slice bytes = {from->in_flight.data, hy_min(from->in_flight.size, most_bytes)};
    if (bytes.size == 0) {
        return;
    }
    landing place = hy_session_landing(&to->session);
    if (place.data) {
        bytes.size = hy_min(bytes.size, place.header_bytes + place.size_bytes);
        land(to, &place, bytes);
    } else {
        bytes.size = hy_min(bytes.size, hy_session_read_size(&to->session));
        receive(to, bytes);
    }
    hy_buffer_drop(&from->in_flight, bytes.size);
}

/* Returns whether there was anything to deliver. */
static bool deliver(end *from, end *to, size_t most_bytes) {
    write_socket(from, most_bytes);
    bool has_bytes = from->in_flight.size > 0;
    while (from->in_flight.size > 0) {
        read_socket(from, to, SIZE_MAX);
    }
    return has_bytes;
}

static size_t choose_size(slice *input) {
    size_t size_bytes = fuzz_choose(input);
    return size_bytes << fuzz_choose(input) % (LARGEST_SIZE_SHIFT + 1);
}

static slice choose_bytes(slice *input) {
    size_t size_bytes = fuzz_choose(input);
    size_bytes = hy_min(size_bytes, input->size);
    return (slice){hy_slice_take(input, size_bytes), size_bytes};
}

/* A right length and a small id take the fuzzer straight to the frame's body. */
static void forge_frame(end *end) {
    uint8_t frame[FRAME_HEADER_BYTES + UINT8_MAX];
    uint8_t *out = frame + FRAME_LENGTH_BYTES;
    *out++ = fuzz_choose(end->input);
    *out++ = fuzz_choose(end->input);
    out = hy_put_u64(out, fuzz_choose(end->input));
    slice body = choose_bytes(end->input);
    size_t size_bytes = (size_t)(hy_put_bytes(out, body.data, body.size) - frame);
    hy_put_u32(frame, (uint32_t)(size_bytes - FRAME_LENGTH_BYTES));
    receive(end, (slice){frame, size_bytes});
}

static void take_step(step step, end *actor, end *peer) {
    slice *input = actor->input;
    switch (step) {
    case STEP_DELIVER_ALL:
        deliver(actor, peer, SIZE_MAX);
        break;
    case STEP_DELIVER_SOME:
        deliver(actor, peer, fuzz_choose(input));
        break;
    case STEP_WRITE:
        write_socket(actor, choose_size(input));
        break;
    case STEP_READ:
        read_socket(actor, peer, choose_size(input));
        break;
    case STEP_OPEN:
        end_open_call(actor);
        break;
    case STEP_ACT:
        end_act(actor);
        break;
    case STEP_TEND:
        actor->now_us += fuzz_choose(input) * (int64_t)MICROSECONDS_PER_SECOND;
        hy_session_tend(&actor->session, actor->now_us);
        break;
    case STEP_PING:
        if (actor->session.state >= SESSION_OPEN) {
            hy_session_ping(&actor->session);
        }
        break;
    case STEP_DRAIN:
        if (fuzz_choose(input) % 2) {
            hy_session_drain_when_idle(&actor->session);
        } else {
            hy_session_drain(&actor->session, "the input said so");
        }
        break;
    case STEP_FORGE_BYTES:
        actor->is_deceived = peer->is_deceived = true;
        receive(actor, choose_bytes(input));
        break;
    default:
        actor->is_deceived = peer->is_deceived = true;
        forge_frame(actor);
    }
}

static bool read_and_deliver(end *from, end *to) {
    end_read_everything(from);
    hy_session_tend(&from->session, from->now_us);
    bool has_delivered = deliver(from, to, SIZE_MAX);
    end_check(from);
    end_check(to);
    return has_delivered;
}

/* Returns whether both ends fell silent. */
static bool converse(end *dialer, end *listener) {
    for (int round = 0; round < MOST_ROUNDS; round++) {
        bool has_spoken = read_and_deliver(dialer, listener);
        if (!read_and_deliver(listener, dialer) && !has_spoken) {
            return true;
        }
    }
    return false;
}

static void require_nothing_stuck(const end *end) {
    for (const call *call = end->calls; call < end->calls + end->call_count; call++) {
        const stream *stream = &call->stream;
        if (!call->is_closed && !hy_stream_waits_to_open(stream)) {
            require(stream->id != 0 && !stream->unsent.first && !stream->partial);
            require(stream->is_ending == stream->has_ended);
        }
    }
}

void fuzz_one(slice input) {
    end ends[2];
    end_start(&ends[0], &input, true);
    end_start(&ends[1], &input, false);
    for (int count = 0; count < MOST_STEPS && input.size > 0; count++) {
        uint8_t choice = fuzz_choose(&input);
        take_step(choice / 2 % STEP_COUNT, &ends[choice % 2], &ends[1 - choice % 2]);
        end_check(&ends[0]);
        end_check(&ends[1]);
    }
    if (converse(&ends[0], &ends[1]) && !ends[0].is_deceived) {
        require_nothing_stuck(&ends[0]);
        require_nothing_stuck(&ends[1]);
    }
    end_finish(&ends[0]);
    end_finish(&ends[1]);
}
