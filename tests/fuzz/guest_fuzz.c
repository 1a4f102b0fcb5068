/*
 * What a guest sends its runner: nothing is written outside the results, and no guest can claim to
 * be saved or blame its node.
 *
 * The input is a choice of the guest's role, and then frames: a choice of kind, a choice of number,
 * a byte for the size, and the data. The last kind stands for bytes with no header.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "cluster/archive/tree.h"
#include "node/guest/runner/dialogue.h"
#include "tests/fuzz/fuzz.h"

#define RAW_BYTES (FRAME_OUT_OF_MEMORY + 1)

static const uint32_t numbers[] = {0, 1, 2, 0x100, S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO, UINT32_MAX};

void fuzz_make_seeds(void) {
    fuzz_add_seed(BYTES("\0"), BYTES("\x0d\0\0\x0f\0\2hi\x09\4\5a/b\0x\x0a\4\5a/b\0y\x12\3\0"));
    fuzz_add_seed(BYTES("\0"), BYTES("\x09\6\4l\0..\x09\4\5l/x\0y"));
    fuzz_add_seed(BYTES("\0"), BYTES("\x09\5\2d\0\x09\4\6../x\0y"));
    fuzz_add_seed(BYTES("\1"), BYTES("\x0e\1\0\x0b\1\2hi\x0e\1\0\x0c\1\0\x11\3\0"));
}

/* It discards all that it is given. */
static int dial(void *context) {
    (void)context;
    return open("/dev/null", O_WRONLY | O_CLOEXEC);
}

static void feed(dialogue *dialogue, slice input) {
    while (input.size > 0 && !dialogue->verdict.kind) {
        uint32_t kind = fuzz_choose(&input) % (RAW_BYTES + 1);
        uint32_t number = CHOOSE_FROM(&input, numbers);
        size_t size = fuzz_choose(&input);
        size = size < input.size ? size : input.size;
        const uint8_t *data = hy_slice_take(&input, size);
        if (kind == RAW_BYTES) {
            queue_add(&dialogue->incoming, data, size);
        } else {
            queue_add_frame(&dialogue->incoming, (frame){kind, number, data, size});
        }
        dialogue_hear(dialogue);
    }
    require(dialogue->verdict.kind != HYDRA__V1__OUTCOME__KIND__SAVED);
    require(dialogue->verdict.kind != HYDRA__V1__OUTCOME__KIND__NODE_FAULT);
}

static void converse(slice input, int results) {
    ProtobufCBinaryData word = {1, (uint8_t *)"*"};
    Hydra__V1__GuestNode node = HYDRA__V1__GUEST_NODE__INIT;
    Hydra__V1__Guest guest = {.node = fuzz_choose(&input) % 2 ? &node : NULL};
    Hydra__Node__Order order = {.process =
                                    &(Hydra__V1__Process){.arguments = &word, .n_arguments = 1},
                                .guest = &(Hydra__Node__GuestOrder){.machine = &guest},
                                .outputs = &word,
                                .n_outputs = 1};
    int nowhere = dial(NULL);
    dialogue dialogue = {.order = &order,
                         .output = nowhere,
                         .error_output = nowhere,
                         .results = results,
                         .dial = dial,
                         .state.is_building = true,
                         .tunnels.outgoing = &dialogue.outgoing};
    feed(&dialogue, input);
    tunnels_close(&dialogue.tunnels);
    queue_free(&dialogue.incoming);
    queue_free(&dialogue.outgoing);
    close(nowhere);
}

void fuzz_one(slice input) {
    char outer[] = "/tmp/hydra-fuzz-XXXXXX";
    path inner;
    require(mkdtemp(outer) && hy_path_format(&inner, NULL, "%s/results", outer) &&
            hy_directory_create(inner.text, NULL));
    int results = hy_directory_open(AT_FDCWD, inner.text);
    converse(input, results);
    close(results);
    hy_tree_remove(inner.text);
    require(rmdir(outer) == 0);
}
