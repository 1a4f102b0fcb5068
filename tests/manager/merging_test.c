/* Ranks that agree are shown once. */
#include "manager/debugging/merging.h"

#include <stdio.h>
#include <string.h>

#include "cluster/program/rank_set.h"
#include "tests/cluster/support.h"

#define MOST_RANKS 8
#define TEXT_SIZE 512

typedef struct fixture {
    scraps scraps;
    Hydra__V1__RankReport *items[MOST_RANKS];
    Hydra__V1__RankReports reports;
} fixture;

static Hydra__V1__RankReport *add_report(fixture *fixture) {
    Hydra__V1__RankReport *report =
        scraps_make_message(&fixture->scraps, &hydra__v1__rank_report__descriptor);
    report->status = scraps_make_message(&fixture->scraps, &hydra__v1__rank_status__descriptor);
    report->status->rank = (int32_t)fixture->reports.n_reports;
    fixture->reports.reports = fixture->items;
    fixture->items[fixture->reports.n_reports++] = report;
    return report;
}

/* Innermost first. "main:3" is the user's, and a word with no line is a library's. */
static void add_stack(fixture *fixture, const char *words) {
    Hydra__V1__RankReport *report = add_report(fixture);
    report->frames = scraps_allocate(&fixture->scraps, strlen(words), sizeof(Hydra__V1__Frame *));
    char *rest = words[0] ? scraps_keep(&fixture->scraps, copy_text(words)) : NULL;
    while (rest) {
        char *line = strsep(&rest, " ");
        Hydra__V1__Frame *frame =
            scraps_make_message(&fixture->scraps, &hydra__v1__frame__descriptor);
        frame->place = scraps_make_message(&fixture->scraps, &hydra__v1__place__descriptor);
        frame->place->function = strsep(&line, ":");
        frame->place->line = line ? (int32_t)strtol(line, NULL, 10) : 0;
        frame->place->file = line ? "/a.c" : "";
        frame->library = line ? "" : "/libmpich.so";
        frame->address = (uint64_t)report->status->rank;
        report->frames[report->n_frames++] = frame;
    }
}

static void assert_tree(fixture *fixture, bool shows_libraries, const char *expected) {
    size_t count;
    Hydra__V1__StackBranch **branches =
        merge_stacks(&fixture->reports, shows_libraries, &fixture->scraps, &count);
    char text[TEXT_SIZE] = "";
    FILE *stream = must(fmemopen(text, sizeof text, "w"));
    for (size_t i = 0; i < count; i++) {
        fprintf(stream, "%*s%s#%d %s\n", branches[i]->depth, "",
                branches[i]->frame->place->function, branches[i]->frame_number, branches[i]->ranks);
    }
    fclose(stream);
    assert_string_equal(text, expected);
}

static void stacks_share_a_branch_as_far_as_they_agree(void **state) {
    (void)state;
    fixture fixture = {0};
    add_stack(&fixture, "poll Recv swap:5 main:9");
    add_stack(&fixture, "main:9");
    add_stack(&fixture, "Barrier main:12");
    add_stack(&fixture, "yield Recv swap:5 main:9");
    add_stack(&fixture, "");
    add_stack(&fixture, "swap:6 main:9");
    assert_tree(&fixture, false,
                "main#3 0-1,3,5\n swap#2 0,3\n  Recv#1 0,3\n swap#0 5\nmain#1 2\n Barrier#0 2\n");
    assert_tree(&fixture, true,
                "main#3 0-1,3,5\n swap#2 0,3\n  Recv#1 0,3\n   poll#0 0\n   yield#0 3\n"
                " swap#0 5\nmain#1 2\n Barrier#0 2\n");
    scraps_free(&fixture.scraps);
}

static void a_stack_with_no_source_is_shown_whole(void **state) {
    (void)state;
    fixture fixture = {0};
    add_stack(&fixture, "poll Recv main");
    assert_tree(&fixture, false, "main#2 0\n Recv#1 0\n  poll#0 0\n");
    scraps_free(&fixture.scraps);
}

static void equal_problems_are_told_once(void **state) {
    (void)state;
    fixture fixture = {0};
    static char *const problems[] = {"runs", "", "ended", "runs", "runs"};
    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        add_report(&fixture)->problem = problems[i];
    }
    size_t count;
    Hydra__V1__RankProblem **merged = merge_problems(&fixture.reports, &fixture.scraps, &count);
    assert_int_equal(count, 2);
    assert_string_equal(merged[0]->ranks, "0,3-4");
    assert_string_equal(merged[1]->reason, "ended");
    scraps_free(&fixture.scraps);
}

static void sets_of_ranks_are_read_and_written(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "0-1023"}, {"all", "0-1023"}, {"7,0-2,3", "0-3,7"}, {"63,64,1023", "63-64,1023"}};
    rank_set set;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(rank_set_parse(&set, cases[i][0], GANG_MAX_RANKS, NULL));
        char *text = rank_set_format(&set);
        assert_string_equal(text, cases[i][1]);
        free(text);
    }
    static const char *const refused[] = {"4",  "1-",  "-1", "2-1",
                                          "1,", "1 2", "x",  "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_false(rank_set_parse(&set, refused[i], 4, NULL));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stacks_share_a_branch_as_far_as_they_agree),
        cmocka_unit_test(a_stack_with_no_source_is_shown_whole),
        cmocka_unit_test(equal_problems_are_told_once),
        cmocka_unit_test(sets_of_ranks_are_read_and_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
