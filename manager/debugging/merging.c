/* Merging what ranks report, so that those which agree are shown once. */
#include "manager/debugging/merging.h"

#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/rank_set.h"

static char *keep_set(scraps *scraps, const rank_set *set) {
    return scraps_keep(scraps, rank_set_format(set));
}

Hydra__V1__RankStatus **list_statuses(const Hydra__V1__RankReports *reports, scraps *scraps) {
    Hydra__V1__RankStatus **statuses =
        scraps_allocate(scraps, reports->n_reports, sizeof(Hydra__V1__RankStatus *));
    for (size_t i = 0; i < reports->n_reports; i++) {
        statuses[i] = reports->reports[i]->status;
    }
    return statuses;
}

/* ---- Problems and values ---- */

typedef struct text_group {
    char *text;
    rank_set ranks;
} text_group;

/* NULL leaves the report out. */
typedef char *text_reader(const Hydra__V1__RankReport *report);

static text_group *group_by_text(const Hydra__V1__RankReports *reports, text_reader *read,
                                 scraps *scraps, size_t *count) {
    text_group *groups = scraps_allocate(scraps, reports->n_reports, sizeof *groups);
    *count = 0;
    for (size_t i = 0; i < reports->n_reports; i++) {
        char *text = read(reports->reports[i]);
        if (!text) {
            continue;
        }
        size_t found = 0;
        while (found < *count && strcmp(groups[found].text, text) != 0) {
            found++;
        }
        *count += found == *count;
        groups[found].text = text;
        rank_set_add(&groups[found].ranks, reports->reports[i]->status->rank);
    }
    return groups;
}

static char *read_problem(const Hydra__V1__RankReport *report) {
    return report->problem[0] ? report->problem : NULL;
}

Hydra__V1__RankProblem **merge_problems(const Hydra__V1__RankReports *reports, scraps *scraps,
                                        size_t *count) {
    text_group *groups = group_by_text(reports, read_problem, scraps, count);
    Hydra__V1__RankProblem **problems =
        scraps_allocate(scraps, *count, sizeof(Hydra__V1__RankProblem *));
    for (size_t i = 0; i < *count; i++) {
        problems[i] = scraps_make_message(scraps, &hydra__v1__rank_problem__descriptor);
        problems[i]->reason = groups[i].text;
        problems[i]->ranks = keep_set(scraps, &groups[i].ranks);
    }
    return problems;
}

static char *read_value(const Hydra__V1__RankReport *report) {
    return report->n_variables > 0 && !report->problem[0] ? report->variables[0]->value : NULL;
}

Hydra__V1__Values__Group **merge_values(const Hydra__V1__RankReports *reports, scraps *scraps,
                                        size_t *count) {
    text_group *groups = group_by_text(reports, read_value, scraps, count);
    Hydra__V1__Values__Group **values =
        scraps_allocate(scraps, *count, sizeof(Hydra__V1__Values__Group *));
    for (size_t i = 0; i < *count; i++) {
        values[i] = scraps_make_message(scraps, &hydra__v1__values__group__descriptor);
        values[i]->value = groups[i].text;
        values[i]->ranks = keep_set(scraps, &groups[i].ranks);
    }
    return values;
}

/* ---- Breakpoints ---- */

typedef struct breakpoint_group {
    const Hydra__V1__RankBreakpoint *first;
    rank_set ranks;
    uint64_t hit_count;
} breakpoint_group;

static bool is_same_breakpoint(const Hydra__V1__RankBreakpoint *a,
                               const Hydra__V1__RankBreakpoint *b) {
    return a->location->line == b->location->line &&
           !strcmp(a->location->file, b->location->file) &&
           !strcmp(a->location->function, b->location->function) &&
           !strcmp(a->condition, b->condition);
}

static void add_breakpoint(breakpoint_group *groups, size_t *count,
                           const Hydra__V1__RankBreakpoint *breakpoint, int rank) {
    size_t found = 0;
    while (found < *count && !is_same_breakpoint(groups[found].first, breakpoint)) {
        found++;
    }
    if (found == MOST_MERGED_BREAKPOINTS) {
        return;
    }
    if (found == *count) {
        groups[(*count)++].first = breakpoint;
    }
    rank_set_add(&groups[found].ranks, rank);
    groups[found].hit_count += (uint64_t)breakpoint->hit_count;
}

Hydra__V1__Breakpoint **merge_breakpoints(const Hydra__V1__RankReports *reports, scraps *scraps,
                                          size_t *count) {
    breakpoint_group *groups = scraps_allocate(scraps, MOST_MERGED_BREAKPOINTS, sizeof *groups);
    *count = 0;
    for (size_t i = 0; i < reports->n_reports; i++) {
        const Hydra__V1__RankReport *report = reports->reports[i];
        for (size_t j = 0; j < report->n_breakpoints; j++) {
            if (report->breakpoints[j]->location) {
                add_breakpoint(groups, count, report->breakpoints[j], report->status->rank);
            }
        }
    }
    Hydra__V1__Breakpoint **merged =
        scraps_allocate(scraps, *count, sizeof(Hydra__V1__Breakpoint *));
    for (size_t i = 0; i < *count; i++) {
        merged[i] = scraps_make_message(scraps, &hydra__v1__breakpoint__descriptor);
        merged[i]->location = groups[i].first->location;
        merged[i]->condition = groups[i].first->condition;
        merged[i]->place = groups[i].first->place;
        merged[i]->ranks = keep_set(scraps, &groups[i].ranks);
        merged[i]->hit_count = (int64_t)groups[i].hit_count;
    }
    return merged;
}

/* ---- Stacks ---- */

typedef struct stack {
    const Hydra__V1__RankReport *report;
    size_t shown_count; /* of its frames, from the outermost */
} stack;

typedef struct tree {
    scraps *scraps;
    Hydra__V1__StackBranch **branches;
    size_t count;
} tree;

static bool is_users(const Hydra__V1__Frame *frame) {
    return !frame->library[0] && frame->place && frame->place->file[0];
}

static size_t count_to_first_library_call(const Hydra__V1__RankReport *report) {
    for (size_t i = 0; i < report->n_frames; i++) {
        if (is_users(report->frames[i])) {
            return report->n_frames - (i > 0 ? i - 1 : 0);
        }
    }
    return report->n_frames;
}

static size_t frame_number(const stack *stack, size_t depth) {
    return stack->report->n_frames - 1 - depth;
}

static Hydra__V1__Frame *frame_at(const stack *stack, size_t depth) {
    return stack->report->frames[frame_number(stack, depth)];
}

/* Addresses differ from one process to the next, so they do not count. */
static bool is_same_frame(const Hydra__V1__Frame *a, const Hydra__V1__Frame *b) {
    static const Hydra__V1__Place nowhere = HYDRA__V1__PLACE__INIT;
    const Hydra__V1__Place *here = a->place ? a->place : &nowhere;
    const Hydra__V1__Place *there = b->place ? b->place : &nowhere;
    return here->line == there->line && !strcmp(here->function, there->function) &&
           !strcmp(here->file, there->file) && !strcmp(a->library, b->library);
}

static void add_branch(tree *tree, const stack *stacks, size_t count, size_t depth) {
    rank_set ranks = {0};
    for (size_t i = 0; i < count; i++) {
        rank_set_add(&ranks, stacks[i].report->status->rank);
    }
    Hydra__V1__StackBranch *branch =
        scraps_make_message(tree->scraps, &hydra__v1__stack_branch__descriptor);
    branch->frame = frame_at(&stacks[0], depth);
    branch->frame_number = (int32_t)frame_number(&stacks[0], depth);
    branch->depth = (int32_t)depth;
    branch->ranks = keep_set(tree->scraps, &ranks);
    branch->rank_count = (int32_t)count;
    tree->branches = grow(tree->branches, tree->count, sizeof(Hydra__V1__StackBranch *));
    tree->branches[tree->count++] = branch;
}

/* Moves the stacks that agree with the first to the front, in order, and counts them. */
static size_t gather_like_first(stack *stacks, size_t count, size_t depth) {
    size_t like_count = 1;
    for (size_t i = 1; i < count; i++) {
        stack each = stacks[i];
        if (each.shown_count > depth &&
            is_same_frame(frame_at(&stacks[0], depth), frame_at(&each, depth))) {
            memmove(&stacks[like_count + 1], &stacks[like_count], (i - like_count) * sizeof each);
            stacks[like_count++] = each;
        }
    }
    return like_count;
}

/* It recurses no deeper than a report has frames. */
static void add_branches(tree *tree, stack *stacks, size_t count, size_t depth) {
    for (size_t first = 0; first < count;) {
        size_t like_count = 1;
        if (stacks[first].shown_count > depth) {
            like_count = gather_like_first(&stacks[first], count - first, depth);
            add_branch(tree, &stacks[first], like_count, depth);
            add_branches(tree, &stacks[first], like_count, depth + 1);
        }
        first += like_count;
    }
}

Hydra__V1__StackBranch **merge_stacks(const Hydra__V1__RankReports *reports, bool shows_libraries,
                                      scraps *scraps, size_t *count) {
    stack *stacks = scraps_allocate(scraps, reports->n_reports, sizeof *stacks);
    for (size_t i = 0; i < reports->n_reports; i++) {
        const Hydra__V1__RankReport *report = reports->reports[i];
        stacks[i] = (stack){report, shows_libraries ? report->n_frames
                                                    : count_to_first_library_call(report)};
    }
    tree tree = {.scraps = scraps};
    add_branches(&tree, stacks, reports->n_reports, 0);
    *count = tree.count;
    return scraps_keep(scraps, tree.branches);
}
