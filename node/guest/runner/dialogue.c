/* Acting on what a guest sends, and feeding it its parcel. */
#include "node/guest/runner/dialogue.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/archive/format.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "node/guest/wire/entries.h"

/* Only a guest that makes requests and reads no answer can reach it. */
#define MAX_OUTGOING_BYTES (4 * 1024 * 1024)

void dialogue_conclude(dialogue *dialogue, Hydra__V1__Outcome__Kind kind, const char *format, ...) {
    if (dialogue->verdict.kind) {
        return;
    }
    dialogue->verdict.kind = kind;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(dialogue->verdict.reason, sizeof dialogue->verdict.reason, format, arguments);
    va_end(arguments);
}

static void blame_guest(dialogue *dialogue, const char *deed) {
    dialogue_conclude(dialogue, HYDRA__V1__OUTCOME__KIND__UNKNOWN, "the guest was ended: it %s",
                      deed);
}

/* ---- To the guest ---- */

void dialogue_sync(dialogue *dialogue) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    guest_sync sync = {.seconds = now.tv_sec, .nanoseconds = now.tv_nsec};
    if (getrandom(sync.seed, sizeof sync.seed, 0) != sizeof sync.seed) {
        dialogue_conclude(dialogue, HYDRA__V1__OUTCOME__KIND__NODE_FAULT,
                          "cannot get random bytes: %s", strerror(errno));
    }
    queue_add_frame(&dialogue->outgoing, (frame){FRAME_SYNC, 0, &sync, sizeof sync});
}

static bool send_from_parcel(dialogue *dialogue) {
    static uint8_t data[FRAME_MAX_BYTES];
    frame_header header;
    off_t offset = dialogue->state.parcel_offset_bytes;
    if (pread(dialogue->parcel, &header, sizeof header, offset) != sizeof header ||
        header.size_bytes > sizeof data ||
        pread(dialogue->parcel, data, header.size_bytes, offset + (off_t)sizeof header) !=
            header.size_bytes) {
        return false;
    }
    queue_add_frame(&dialogue->outgoing,
                    (frame){header.kind, header.number, data, header.size_bytes});
    dialogue->state.parcel_offset_bytes += (int64_t)sizeof header + header.size_bytes;
    dialogue->state.is_building = header.kind == FRAME_BUILD;
    dialogue->state.has_started = header.kind == FRAME_START;
    return true;
}

void dialogue_speak(dialogue *dialogue) {
    const Hydra__Node__GuestState *state = &dialogue->state;
    while (state->has_booted && !state->is_building && !state->has_started &&
           queue_has_room(&dialogue->outgoing)) {
        if (!send_from_parcel(dialogue)) {
            dialogue_conclude(dialogue, HYDRA__V1__OUTCOME__KIND__NODE_FAULT,
                              "cannot read back the guest's files");
            return;
        }
    }
}

/* ---- From the guest ---- */

static void take_hello(dialogue *dialogue) {
    if (dialogue->state.has_booted) {
        blame_guest(dialogue, "started twice");
        return;
    }
    dialogue->state.has_booted = true;
    dialogue_sync(dialogue);
}

/* Every directory on the way counts, since each may have to be made. */
static int64_t count_entries(const frame *frame) {
    const char *name = frame->data;
    int64_t count = 1;
    for (size_t i = 0; i < frame->size_bytes && name[i]; i++) {
        count += name[i] == '/';
    }
    return count;
}

static void take_file(dialogue *dialogue, const frame *frame) {
    Hydra__Node__GuestState *state = &dialogue->state;
    state->result_entries += frame->kind == FRAME_ENTRY ? count_entries(frame) : 0;
    state->result_bytes += (int64_t)frame->size_bytes;
    if (dialogue->order->n_outputs == 0) {
        blame_guest(dialogue, "sent files that nobody asked for");
    } else if (state->result_entries > ARCHIVE_MAX_ENTRIES ||
               state->result_bytes > ARCHIVE_MAX_BYTES) {
        blame_guest(dialogue, "sent output files of over 1 TiB, or with over 1,000,000 "
                              "components in their names");
    } else if (!entries_receive(dialogue->results, frame, NULL)) {
        bool is_full = errno == ENOSPC || errno == EDQUOT;
        dialogue_conclude(dialogue,
                          is_full ? HYDRA__V1__OUTCOME__KIND__NODE_FAULT
                                  : HYDRA__V1__OUTCOME__KIND__UNKNOWN,
                          "cannot keep an output file of the guest's: %s", strerror(errno));
    }
}

static void open_tunnel(dialogue *dialogue, uint32_t id) {
    if (!dialogue->order->guest->machine->node) {
        blame_guest(dialogue, "asked for a connection to the manager, but is not a node");
        return;
    }
    int socket = dialogue->dial(dialogue->context);
    if (socket >= 0 && tunnels_add(&dialogue->tunnels, id, socket)) {
        return;
    }
    if (socket >= 0) {
        close(socket);
    }
    queue_add_frame(&dialogue->outgoing, (frame){.kind = FRAME_TUNNEL_CLOSE, .number = id});
    if (dialogue->outgoing.size_bytes > MAX_OUTGOING_BYTES) {
        blame_guest(dialogue, "does not read what it is sent");
    }
}

static void take_build_ending(dialogue *dialogue, int state) {
    if (!dialogue->state.is_building) {
        blame_guest(dialogue, "ended a build that it was not given");
    } else if (state != 0) {
        dialogue_conclude(dialogue, HYDRA__V1__OUTCOME__KIND__BUILD_FAILED,
                          "deploy.sh %s %d in the guest",
                          WIFSIGNALED(state) ? "was killed by signal" : "exited with status",
                          WIFSIGNALED(state) ? WTERMSIG(state) : WEXITSTATUS(state));
    }
    dialogue->state.is_building = false;
}

static void take_ending(dialogue *dialogue, int state) {
    bool was_killed = WIFSIGNALED(state);
    dialogue->verdict.kind =
        was_killed ? HYDRA__V1__OUTCOME__KIND__SIGNALLED : HYDRA__V1__OUTCOME__KIND__EXITED;
    dialogue->verdict.code = was_killed ? WTERMSIG(state) : WEXITSTATUS(state);
}

static void take_failure_to_run(dialogue *dialogue, int error) {
    enum {
        SHOWN_BYTES = 256
    };
    ProtobufCBinaryData program = dialogue->order->guest->machine->node
                                      ? text_as_bytes("hydra-node")
                                      : dialogue->order->process->arguments[0];
    dialogue_conclude(
        dialogue, HYDRA__V1__OUTCOME__KIND__NOT_STARTED, "cannot run \"%.*s\" in the guest: %s%s",
        program.len < SHOWN_BYTES ? (int)program.len : SHOWN_BYTES, (const char *)program.data,
        strerror(error),
        error == ENOENT ? " (is it in the image or the unit, with the libraries it needs?)" : "");
}

static void take_lack_of_memory(dialogue *dialogue) {
    dialogue_conclude(dialogue, HYDRA__V1__OUTCOME__KIND__OUT_OF_MEMORY,
                      "ran out of its guest's %s of memory (ask for more with --mem)",
                      size_roughly(dialogue->order->guest->machine->memory_bytes).text);
}

/* Returns false if the frame must wait. Output that is not read makes the whole guest wait. */
static bool take(dialogue *dialogue, const frame *frame) {
    switch (frame->kind) {
    case FRAME_HELLO:
        take_hello(dialogue);
        break;
    case FRAME_OUTPUT:
    case FRAME_ERROR_OUTPUT:
        hy_write_all(frame->kind == FRAME_OUTPUT ? dialogue->output : dialogue->error_output,
                     frame->data, frame->size_bytes);
        break;
    case FRAME_ENTRY:
    case FRAME_PIECE:
        take_file(dialogue, frame);
        break;
    case FRAME_TUNNEL_OPEN:
        open_tunnel(dialogue, frame->number);
        break;
    case FRAME_TUNNEL_DATA:
    case FRAME_TUNNEL_CLOSE:
        return tunnels_take(&dialogue->tunnels, frame);
    case FRAME_BUILD_ENDED:
        take_build_ending(dialogue, (int)frame->number);
        break;
    case FRAME_ENDED:
        take_ending(dialogue, (int)frame->number);
        break;
    case FRAME_CANNOT_RUN:
        take_failure_to_run(dialogue, (int)frame->number);
        break;
    case FRAME_OUT_OF_MEMORY:
        take_lack_of_memory(dialogue);
        break;
    default:
        blame_guest(dialogue, "sent a frame of an unknown kind");
    }
    return true;
}

void dialogue_hear(dialogue *dialogue) {
    while (!dialogue->verdict.kind) {
        frame first;
        frame_presence presence = queue_peek_frame(&dialogue->incoming, &first);
        if (presence == FRAME_IS_TOO_LARGE) {
            blame_guest(dialogue, "sent a frame of over 128 KiB");
        }
        if (presence != FRAME_IS_WHOLE || !take(dialogue, &first)) {
            return;
        }
        queue_drop_frame(&dialogue->incoming, &first);
    }
}
