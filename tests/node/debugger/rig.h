/* Plays the launcher for a debugger, with real processes and the real gdb. */
#ifndef HYDRA_TESTS_NODE_DEBUGGER_RIG_H
#define HYDRA_TESTS_NODE_DEBUGGER_RIG_H

#include "node/ranks/debugger/debugger.h"
#include "tests/cluster/support.h"

#define HERE "tests/node/debugger/"
#define SUBJECT HERE "subject"
#define MPI_SUBJECT HERE "mpi_subject"
#define RIG_MAX_RANKS 12
#define LONG_WAIT_MS 60000

#define STATE(name) HYDRA__V1__RANK_STATUS__STATE__##name
#define KIND(name) HYDRA__V1__RANK_ORDER__KIND__##name
#define ACTION(name) HYDRA__V1__RANK_ACTION__##name

#define RIG_TEST(test) cmocka_unit_test_teardown(test, rig_close)

typedef const Hydra__V1__RankReport *report;

typedef struct rig_state {
    struct event_base *base;
    struct event *reaper;
    debugger *debugger;
    int rank_count;
    pid_t processes[RIG_MAX_RANKS]; /* 0 once it has been reaped */
    int input;                      /* leads to every rank */
    char lost_reason[200];
    Hydra__V1__RankReports *reports; /* the latest, which last until the next */
} rig_state;

extern rig_state rig;

/* Each rank is given `word`, and then its number. */
void rig_launch(bool is_debugged, int rank_count, const char *program, const char *word);

/* Launches them debugged, and awaits their stop. This and those below give the first report. */
report rig_debug(int rank_count, const char *program, const char *word);

/* Fails if any process is left. */
int rig_close(void **state);

/* For all ranks, until its `ranks` are changed. */
Hydra__V1__RankOrder order_of(Hydra__V1__RankOrder__Kind kind);
void keep_reports(Hydra__V1__RankReports *reports, void *destination);
report give(Hydra__V1__RankOrder order);

report await_stop(void);
report await_end(void);
report act(Hydra__V1__RankAction action);
report act_without_waiting(Hydra__V1__RankAction action);
report evaluate(const char *expression);
report break_at(const char *file, int line, const char *function, const char *condition);

/* A mark is the text of a line's comment, in the source of the program that was launched. */
int line_of(const char *mark);
report run_to(const char *mark);

/* Asks for stacks until the first rank's innermost line of its own is that one. */
report await_stack_at(const char *mark);
const Hydra__V1__Frame *own_frame(report report);

#define assert_at(report_, state_, mark)                                                           \
    do {                                                                                           \
        report checked = (report_);                                                                \
        assert_string_equal(checked->problem, "");                                                 \
        assert_int_equal(checked->status->state, STATE(state_));                                   \
        assert_non_null(checked->status->place);                                                   \
        assert_int_equal(checked->status->place->line, line_of(mark));                             \
    } while (0)

#define assert_problem(report_, part)                                                              \
    do {                                                                                           \
        const char *problem = (report_)->problem;                                                  \
        assert_contains(problem, part);                                                            \
    } while (0)

#endif
