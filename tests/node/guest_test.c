/* The frames between a runner and its guest. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/archive/format.h"
#include "cluster/archive/tree.h"
#include "node/guest/runner/dialogue.h"
#include "node/guest/wire/entries.h"
#include "node/sandbox/memory_files.h"
#include "tests/cluster/support.h"

#define ENTRY(mode, literal) ((frame){FRAME_ENTRY, mode, literal, sizeof(literal) - 1})

typedef struct rig {
    path outer;
    path results;
    ProtobufCBinaryData word;
    Hydra__V1__Process process;
    Hydra__V1__Guest guest;
    Hydra__Node__GuestOrder guest_order;
    Hydra__Node__Order order;
    dialogue dialogue;
} rig;

static int refuse_to_dial(void *context) {
    (void)context;
    return -1;
}

static int set_up(void **state) {
    rig *rig = *state = allocate(1, sizeof *rig);
    rig->outer = scratch_directory();
    rig->results = path_under(&rig->outer, "results");
    assert_true(hy_directory_create(rig->results.text, NULL));
    rig->word = text_as_bytes("*");
    rig->process = (Hydra__V1__Process){.arguments = &rig->word, .n_arguments = 1};
    rig->guest_order.machine = &rig->guest;
    rig->order = (Hydra__Node__Order){.process = &rig->process,
                                      .guest = &rig->guest_order,
                                      .outputs = &rig->word,
                                      .n_outputs = 1};
    rig->dialogue = (dialogue){.order = &rig->order,
                               .output = memory_file_create(NULL, 0),
                               .error_output = memory_file_create(NULL, 0),
                               .parcel = memory_file_create(NULL, 0),
                               .results = hy_directory_open(AT_FDCWD, rig->results.text),
                               .dial = refuse_to_dial,
                               .tunnels.outgoing = &rig->dialogue.outgoing};
    return 0;
}

static int tear_down(void **state) {
    dialogue *dialogue = &((rig *)*state)->dialogue;
    close(dialogue->output);
    close(dialogue->error_output);
    close(dialogue->parcel);
    close(dialogue->results);
    queue_free(&dialogue->incoming);
    queue_free(&dialogue->outgoing);
    free(*state);
    return 0;
}

static bool hear(frame frame, void *context) {
    rig *rig = context;
    queue_add_frame(&rig->dialogue.incoming, frame);
    dialogue_hear(&rig->dialogue);
    return !rig->dialogue.verdict.kind;
}

static void assert_refused(rig *rig, frame frame, const char *reason) {
    assert_false(hear(frame, rig));
    assert_int_equal(rig->dialogue.verdict.kind, HYDRA__V1__OUTCOME__KIND__UNKNOWN);
    assert_contains(rig->dialogue.verdict.reason, reason);
    rig->dialogue.verdict = (slot_outcome){0};
    queue_free(&rig->dialogue.incoming);
}

static void assert_holds(int file, const char *expected) {
    char text[64] = "";
    assert_true(pread(file, text, sizeof text - 1, 0) >= 0);
    assert_string_equal(text, expected);
}

/* ---- Frames ---- */

static void frames_may_arrive_a_byte_at_a_time(void **state) {
    dialogue *dialogue = &((rig *)*state)->dialogue;
    byte_queue sent = {0};
    queue_add_frame(&sent, (frame){FRAME_OUTPUT, 0, "one", 3});
    queue_add_frame(&sent, (frame){FRAME_ERROR_OUTPUT, 0, "two", 3});
    queue_add_frame(&sent, (frame){.kind = FRAME_ENDED, .number = W_EXITCODE(5, 0)});
    queue_add_frame(&sent, (frame){FRAME_OUTPUT, 0, "too late", 8});
    for (; sent.size_bytes > 0; queue_drop(&sent, 1)) {
        queue_add(&dialogue->incoming, queue_front(&sent), 1);
        dialogue_hear(dialogue);
    }
    queue_free(&sent);
    assert_holds(dialogue->output, "one");
    assert_holds(dialogue->error_output, "two");
    assert_int_equal(dialogue->verdict.kind, HYDRA__V1__OUTCOME__KIND__EXITED);
    assert_int_equal(dialogue->verdict.code, 5);
}

static void a_guest_that_breaks_the_rules_is_ended(void **state) {
    rig *rig = *state;
    assert_refused(rig, (frame){.kind = FRAME_START}, "unknown kind");
    assert_refused(rig, (frame){.kind = FRAME_BUILD_ENDED}, "not given");
    assert_refused(rig, (frame){.kind = FRAME_TUNNEL_OPEN, .number = 1}, "not a node");
    assert_true(hear((frame){.kind = FRAME_HELLO}, rig));
    assert_refused(rig, (frame){.kind = FRAME_HELLO}, "twice");
    queue_add(&rig->dialogue.incoming, &(frame_header){FRAME_OUTPUT, 0, FRAME_MAX_BYTES + 1},
              sizeof(frame_header));
    assert_refused(rig, (frame){0}, "128 KiB");
    rig->dialogue.state.result_entries = ARCHIVE_MAX_ENTRIES;
    assert_refused(rig, ENTRY(S_IFREG, "one too many\0"), "1,000,000");
    rig->order.n_outputs = 0;
    assert_refused(rig, ENTRY(S_IFREG, "file\0"), "nobody asked");
}

static void answers_to_a_guest_that_never_reads_are_bounded(void **state) {
    rig *rig = *state;
    Hydra__V1__GuestNode node = HYDRA__V1__GUEST_NODE__INIT;
    rig->guest.node = &node;
    while (hear((frame){.kind = FRAME_TUNNEL_OPEN, .number = 1}, rig)) {
        assert_true(rig->dialogue.outgoing.size_bytes < 8 << 20);
    }
    assert_contains(rig->dialogue.verdict.reason, "does not read");
}

static void the_parcel_waits_for_the_boot_and_for_the_build(void **state) {
    rig *rig = *state;
    dialogue *dialogue = &rig->dialogue;
    frame_header parcel[] = {{FRAME_BUILD, 0, 0}, {FRAME_START, 0, 0}};
    assert_true(hy_write_all(dialogue->parcel, parcel, sizeof parcel));
    dialogue_speak(dialogue);
    assert_int_equal(dialogue->outgoing.size_bytes, 0);
    assert_true(hear((frame){.kind = FRAME_HELLO}, rig));
    dialogue_speak(dialogue);
    assert_true(dialogue->state.is_building && !dialogue->state.has_started);
    assert_true(hear((frame){.kind = FRAME_BUILD_ENDED}, rig));
    dialogue_speak(dialogue);
    assert_true(dialogue->state.has_started);
}

static void a_full_tunnel_holds_its_frame_and_loses_nothing(void **state) {
    rig *rig = *state;
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    assert_true(tunnels_add(&rig->dialogue.tunnels, 7, ends[0]));
    assert_false(tunnels_add(&rig->dialogue.tunnels, 7, ends[0]));
    static uint8_t piece[FRAME_MAX_BYTES - 1];
    size_t sent_bytes = 0;
    while (rig->dialogue.incoming.size_bytes == 0) {
        for (size_t i = 0; i < sizeof piece; i++) {
            piece[i] = (uint8_t)(sent_bytes++ % 251);
        }
        assert_true(hear((frame){FRAME_TUNNEL_DATA, 7, piece, sizeof piece}, rig));
    }
    assert_true(hear((frame){.kind = FRAME_TUNNEL_CLOSE, .number = 7}, rig));
    size_t read_bytes = 0;
    for (ssize_t size; (size = read(ends[1], piece, sizeof piece)) != 0;) {
        for (ssize_t i = 0; i < size; i++) {
            assert_int_equal(piece[i], read_bytes++ % 251);
        }
        dialogue_hear(&rig->dialogue);
    }
    assert_int_equal(read_bytes, sent_bytes);
    close(ends[1]);
}

/* ---- Files ---- */

static void no_name_or_link_leads_out_of_the_results(void **state) {
    rig *rig = *state;
    path victim = path_under(&rig->outer, "victim");
    assert_true(hy_file_replace(victim.text, "safe", NULL));
    assert_true(hear(ENTRY(S_IFLNK, "up\0.."), rig));
    assert_true(hear(ENTRY(S_IFLNK, "link\0../victim"), rig));
    const frame attacks[] = {
        ENTRY(S_IFREG, "../victim\0x"), ENTRY(S_IFREG, "a/../../victim\0x"),
        ENTRY(S_IFREG, "/victim\0x"),   ENTRY(S_IFREG, "up/victim\0x"),
        ENTRY(S_IFREG, "no end"),       ENTRY(S_IFIFO, "pipe\0"),
        ENTRY(S_IFDIR, "..\0"),         {FRAME_PIECE, S_IFREG, "link\0x", 6},
    };
    for (size_t i = 0; i < COUNT_OF(attacks); i++) {
        assert_refused(rig, attacks[i], "cannot keep");
    }
    assert_true(hear(ENTRY(S_IFREG | S_ISUID | S_IRWXU, "link\0replaced"), rig));
    struct stat facts;
    assert_int_equal(lstat(path_under(&rig->results, "link").text, &facts), 0);
    assert_int_equal(facts.st_mode, S_IFREG | S_IRWXU);
    char *text = hy_file_read(victim.text, NULL);
    assert_string_equal(text, "safe");
    free(text);
}

static void a_tree_arrives_with_its_sizes_and_modes(void **state) {
    rig *rig = *state;
    path source = scratch_directory();
    assert_true(hy_directory_create(path_under(&source, "a/empty").text, NULL));
    int file = open(path_under(&source, "a/file").text, O_WRONLY | O_CREAT, S_IRUSR);
    assert_int_equal(ftruncate(file, 2L * FRAME_PIECE_BYTES), 0);
    close(file);
    assert_true(
        entries_send_tree(&(entry_sender){.send = hear, .context = rig}, source.text, "t/"));
    struct stat facts;
    assert_int_equal(stat(path_under(&rig->results, "t/a/file").text, &facts), 0);
    assert_int_equal(facts.st_size, 2 * FRAME_PIECE_BYTES);
    assert_int_equal(facts.st_mode, S_IFREG | S_IRUSR);
    assert_int_equal(access(path_under(&rig->results, "t/a/empty/.").text, F_OK), 0);
}

static void globs_choose_what_a_guest_sends(void **state) {
    (void)state;
    assert_int_equal(entries_match("out/*.txt", "out"), ENTRY_ON_THE_WAY);
    assert_int_equal(entries_match("out/*.txt", "out/a.txt"), ENTRY_WANTED);
    assert_int_equal(entries_match("out/*.txt", "out/.a.txt"), ENTRY_UNWANTED);
    assert_int_equal(entries_match("out", "out/deep/.hidden"), ENTRY_WANTED);
    assert_int_equal(entries_match("**/x", "x"), ENTRY_WANTED);
    assert_int_equal(entries_match("**/x", "a/b/x/y"), ENTRY_WANTED);
    assert_int_equal(entries_match("**/x", "a/b"), ENTRY_ON_THE_WAY);
    assert_int_equal(entries_match("a[1]", "a[1]"), ENTRY_WANTED);
    assert_int_equal(entries_match("", "anything"), ENTRY_WANTED);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(frames_may_arrive_a_byte_at_a_time),
        RIGGED(a_guest_that_breaks_the_rules_is_ended),
        RIGGED(answers_to_a_guest_that_never_reads_are_bounded),
        RIGGED(the_parcel_waits_for_the_boot_and_for_the_build),
        RIGGED(a_full_tunnel_holds_its_frame_and_loses_nothing),
        RIGGED(no_name_or_link_leads_out_of_the_results),
        RIGGED(a_tree_arrives_with_its_sizes_and_modes),
        cmocka_unit_test(globs_choose_what_a_guest_sends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
