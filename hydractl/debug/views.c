/* Ranks' states, stacks, breakpoints and variables, as people read them. */
#include "hydractl/debug/views.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/rank_set.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

char *describe_place(const Hydra__V1__Place *place) {
    if (!place || !place->file[0]) {
        return copy_text(place ? place->function : "");
    }
    return format_text("%s%s%s:%d", place->function, place->function[0] ? " at " : "",
                       basename(place->file), place->line);
}

static const char *state_name(Hydra__V1__RankStatus__State state) {
    static const char *const names[] = {
        [HYDRA__V1__RANK_STATUS__STATE__STATE_UNSPECIFIED] = "unknown",
        [HYDRA__V1__RANK_STATUS__STATE__STARTING] = "starting",
        [HYDRA__V1__RANK_STATUS__STATE__RUNNING] = "running",
        [HYDRA__V1__RANK_STATUS__STATE__WAITING] = "waiting",
        [HYDRA__V1__RANK_STATUS__STATE__PAUSED] = "paused",
        [HYDRA__V1__RANK_STATUS__STATE__AT_BREAKPOINT] = "at a breakpoint",
        [HYDRA__V1__RANK_STATUS__STATE__CRASHED] = "crashed",
        [HYDRA__V1__RANK_STATUS__STATE__EXITED] = "finished",
        [HYDRA__V1__RANK_STATUS__STATE__FAILED] = "failed",
        [HYDRA__V1__RANK_STATUS__STATE__UNREACHABLE] = "unreachable",
    };
    return names[(size_t)state < COUNT_OF(names) ? state : 0];
}

/* Such as "at a breakpoint in main at ring.c:14". For free(). */
static char *describe_state(const Hydra__V1__RankStatus *status) {
    bool has_detail = status->detail[0] && status->state != HYDRA__V1__RANK_STATUS__STATE__EXITED;
    char *place = describe_place(status->place);
    char *text = format_text("%s%s%s%s%s%s", state_name(status->state), has_detail ? " (" : "",
                             has_detail ? status->detail : "", has_detail ? ")" : "",
                             place[0] ? " in " : "", place);
    free(place);
    return text;
}

void print_for_ranks(const char *ranks, const char *text) {
    printf("%s ", rank_noun(ranks));
    print_text(stdout, ranks);
    printf(": ");
    print_text(stdout, text);
    putchar('\n');
}

/* Takes the texts of all that are like the first. */
static void print_like_first(Hydra__V1__RankStatus *const *statuses, char **texts, size_t count) {
    char *text = texts[0];
    rank_set like = {0};
    for (size_t i = count; i-- > 0;) {
        if (texts[i] && !strcmp(texts[i], text)) {
            rank_set_add(&like, statuses[i]->rank);
            free(i > 0 ? texts[i] : NULL);
            texts[i] = NULL;
        }
    }
    char *ranks = rank_set_format(&like);
    print_for_ranks(ranks, text);
    free(ranks);
    free(text);
}

void print_states(Hydra__V1__RankStatus *const *statuses, size_t count, state_callback *follow,
                  void *context) {
    char **texts = allocate(count, sizeof *texts);
    for (size_t i = 0; i < count; i++) {
        texts[i] = describe_state(statuses[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (texts[i]) {
            print_like_first(&statuses[i], &texts[i], count - i);
            if (follow) {
                follow(statuses[i], context);
            }
        }
    }
    free(texts);
}

void report_problems(Hydra__V1__RankProblem *const *problems, size_t count) {
    fflush(stdout);
    for (size_t i = 0; i < count; i++) {
        report_note("%s %s: %s", rank_noun(problems[i]->ranks), problems[i]->ranks,
                    problems[i]->reason);
    }
}

static char *describe_frame(const Hydra__V1__Frame *frame) {
    if (!frame->library[0]) {
        char *place = describe_place(frame->place);
        if (place[0]) {
            return place;
        }
        free(place);
        return format_text("0x%" PRIx64, frame->address);
    }
    bool has_name = frame->place && frame->place->function[0];
    return format_text("%s in %s", has_name ? frame->place->function : "??",
                       basename(frame->library));
}

void print_stacks(const Hydra__V1__Stacks *stacks, bool shows_numbers) {
    if (stacks->n_branches > 0) {
        table table = table_with_headings((const char *[]){"RANKS", "STACK", NULL});
        for (size_t i = 0; i < stacks->n_branches; i++) {
            const Hydra__V1__StackBranch *branch = stacks->branches[i];
            char *frame = describe_frame(branch->frame);
            table_add(&table, "%s", branch->ranks);
            if (shows_numbers) {
                table_add(&table, "%*s#%d %s", 2 * branch->depth, "", branch->frame_number, frame);
            } else {
                table_add(&table, "%*s%s", 2 * branch->depth, "", frame);
            }
            free(frame);
        }
        table_print(&table);
    }
    report_problems(stacks->problems, stacks->n_problems);
}

void print_breakpoints(const Hydra__V1__Ranks *ranks) {
    table table = table_with_headings((const char *[]){"BREAKPOINT", "RANKS", "HITS", "IF", NULL});
    for (size_t i = 0; i < ranks->n_breakpoints; i++) {
        const Hydra__V1__Breakpoint *breakpoint = ranks->breakpoints[i];
        char *place = describe_place(breakpoint->place);
        table_add(&table, "%s", place[0] ? place : breakpoint->location->function);
        table_add(&table, "%s", breakpoint->ranks);
        table_add(&table, "%" PRId64, breakpoint->hit_count);
        table_add(&table, "%s", breakpoint->condition);
        free(place);
    }
    table_print(&table);
}

void print_variables(const Hydra__V1__Variables *variables) {
    for (size_t i = 0; i < variables->n_variables; i++) {
        print_text(stdout, variables->variables[i]->name);
        printf(" = ");
        print_text(stdout, variables->variables[i]->value);
        putchar('\n');
    }
}
