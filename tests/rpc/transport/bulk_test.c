/* Large messages are sent from where they lie, and read into where they belong. */
#include <stdio.h>

#include "tests/rpc/transport/side.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define CHUNK_BYTES (256 * KIB)

static const session_settings settings = {256 * KIB, CHUNK_BYTES, 16 * MIB, 16 * KIB, 1024};

/* A socket between two sessions. */
typedef struct wire {
    side *from;
    side *to;
    buffer bytes;
    size_t lent_bytes;
    size_t landed_bytes;
} wire;

static wire wire_up(void) {
    wire made = {side_create(true, &settings), side_create(false, &settings), {0}, 0, 0};
    converse(made.from, made.to);
    return made;
}

static void unwire(wire *wire) {
    side_destroy(wire->from);
    side_destroy(wire->to);
    hy_buffer_free(&wire->bytes);
}

static void write_some(wire *wire, size_t most_bytes) {
    session *session = &wire->from->session;
    loan loan = hy_session_fill_lending(session);
    size_t own_bytes = hy_min(session->output.size, most_bytes);
    size_t lent_bytes = hy_min(loan.bytes.size, most_bytes - own_bytes);
    require(hy_buffer_append(&wire->bytes, session->output.data, own_bytes));
    require(hy_buffer_append(&wire->bytes, loan.bytes.data, lent_bytes));
    hy_session_end_loan(session, &loan, own_bytes + lent_bytes);
    wire->lent_bytes += lent_bytes;
}

static void read_some(wire *wire, size_t most_bytes) {
    static uint8_t scratch[CHUNK_BYTES + FRAME_HEADER_BYTES];
    session *session = &wire->to->session;
    landing place = hy_session_landing(session);
    size_t room_bytes =
        place.data ? place.header_bytes + place.size_bytes : hy_session_read_size(session);
    size_t size_bytes = hy_min(hy_min(wire->bytes.size, most_bytes), room_bytes);
    if (size_bytes > 0 && place.data) {
        size_t header_bytes = hy_min(size_bytes, place.header_bytes);
        memcpy(scratch, wire->bytes.data, header_bytes);
        memcpy(place.data, wire->bytes.data + header_bytes, size_bytes - header_bytes);
        hy_session_receive_landed(session, &place, scratch, size_bytes);
        wire->landed_bytes += size_bytes - header_bytes;
    } else {
        hy_session_receive(session, (slice){wire->bytes.data, size_bytes});
    }
    hy_buffer_drop(&wire->bytes, size_bytes);
    transfer(wire->to, wire->from, NULL);
}

/* By its size and checksum, as the record has them for the same message sent the plain way. */
static void assert_arrived(const side *receiver, size_t stream_number, size_t size_bytes) {
    wire plain = wire_up();
    side_queue(side_open(plain.from, "a/B"), size_bytes);
    converse(plain.from, plain.to);
    require(hy_buffer_append(&plain.to->record, "", 1));
    const char *event = strstr((const char *)plain.to->record.data, " message ");
    require(event);
    char line[64];
    snprintf(line, sizeof line, "%zu%s", stream_number, event);
    assert_non_null(memmem(receiver->record.data, receiver->record.size, line, strlen(line)));
    unwire(&plain);
}

static void a_lone_large_message_is_hardly_copied(void **state) {
    (void)state;
    wire wire = wire_up();
    side_queue(side_open(wire.from, "a/B"), 4 * MIB);
    for (int step = 0; step < 100 && wire.to->session.received_count == 0; step++) {
        write_some(&wire, SIZE_MAX);
        read_some(&wire, SIZE_MAX);
    }
    assert_arrived(wire.to, 0, 4 * MIB);
    assert_in_range(wire.lent_bytes, 4 * MIB - 64 * KIB, 4 * MIB);
    assert_in_range(wire.landed_bytes, 4 * MIB - 64 * KIB, 4 * MIB);
    unwire(&wire);
}

static size_t random_size(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return 1 + (size_t)(*seed >> 44) / ((size_t)1 << (*seed >> 20) % 8 * 2);
}

static void messages_survive_short_writes_short_reads_and_frames_between(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 1; round < 40; round++) {
        wire wire = wire_up();
        size_t sizes[3];
        size_t count = 1 + round % COUNT(sizes);
        for (size_t i = 0; i < count; i++) {
            sizes[i] = 200 * KIB + random_size(&seed) + round % 2 * MIB;
            test_stream *sender = side_open(wire.from, "a/B");
            side_queue(sender, sizes[i]);
            hy_stream_end(&sender->stream);
        }
        for (int step = 0; step < 10000 && wire.to->session.received_count < count; step++) {
            if (random_size(&seed) % 4 == 0) {
                hy_session_ping(&wire.from->session);
            }
            write_some(&wire, random_size(&seed));
            read_some(&wire, random_size(&seed));
        }
        for (size_t i = 0; i < count; i++) {
            assert_arrived(wire.to, i, sizes[i]);
        }
        unwire(&wire);
    }
}

static void the_rest_of_a_chunk_is_skipped_once_its_call_has_ended(void **state) {
    (void)state;
    wire wire = wire_up();
    side_queue(side_open(wire.from, "a/Large"), MIB);
    write_some(&wire, SIZE_MAX);
    read_some(&wire, KIB);
    hy_stream_reset(&wire.to->streams[0].stream, &(hydra_status){HYDRA_ABORTED, "enough"});
    side_queue(side_open(wire.from, "a/Next"), 300 * KIB);
    for (int step = 0; step < 100 && wire.to->session.received_count == 0; step++) {
        read_some(&wire, SIZE_MAX);
        write_some(&wire, SIZE_MAX);
    }
    assert_status(wire.from->streams[0].status, HYDRA_ABORTED, "enough");
    assert_arrived(wire.to, 1, 300 * KIB);
    unwire(&wire);
}

static void only_a_chunk_may_be_larger_than_a_whole_message(void **state) {
    (void)state;
    wire wire = wire_up();
    hy_session_receive(&wire.to->session, BYTES("\0\2\0\0\4\x01"));
    require(wire.to->session.failure);
    assert_status(*wire.to->session.failure, HYDRA_RESOURCE_EXHAUSTED, "frame limit of 83968");
    unwire(&wire);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_large_message_is_hardly_copied),
        cmocka_unit_test(messages_survive_short_writes_short_reads_and_frames_between),
        cmocka_unit_test(the_rest_of_a_chunk_is_skipped_once_its_call_has_ended),
        cmocka_unit_test(only_a_chunk_may_be_larger_than_a_whole_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
