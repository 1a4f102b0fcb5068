/* One end of a connection, whose owner does what the fuzzer's input says and checks each event. */
#ifndef HYDRA_TESTS_FUZZ_END_H
#define HYDRA_TESTS_FUZZ_END_H

#include "rpc/transport/session.h"
#include "tests/fuzz/fuzz.h"

#define MOST_CALLS 24

typedef enum call_action {
    CALL_NOTHING,
    CALL_SEND,
    CALL_SEND_LAST,
    CALL_END,
    CALL_RELEASE,
    CALL_RESET,
    CALL_ACTION_COUNT,
} call_action;

typedef struct end end;

typedef struct call {
    stream stream;
    end *end;
    uint8_t sent_count; /* a message's bytes show its place in the call */
    uint8_t received_count;
    call_action reaction; /* what the owner does inside the call's next event */
    bool holds_messages;
    bool has_ended;
    bool is_closed;
} call;

struct end {
    session session;
    session_settings settings;
    budget whole;
    budget share;
    buffer in_flight; /* what it has written, and its peer has not read */
    slice *input;
    bool is_deceived; /* some bytes on the connection came from neither session */
    int64_t now_us;
    call calls[MOST_CALLS];
    size_t call_count;
};

/* Takes five bytes of the input, for the limits. */
void end_start(end *end, slice *input, bool is_dialer);

/* Takes a byte, for the call's habits. */
void end_open_call(end *end);

/* Takes a byte for the call and one for the action; sending takes two more, for the size. */
void end_act(end *end);

/* Releases every message, and holds no more. */
void end_read_everything(end *end);

void end_check(const end *end);

/* Fails the session, and checks that nothing is left. */
void end_finish(end *end);

#endif
