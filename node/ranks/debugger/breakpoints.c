/* The breakpoints that the user has set in one rank. */
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "node/ranks/debugger/target.h"

Hydra__V1__RankBreakpoint *breakpoints_find(const target *target, int number) {
    for (size_t i = 0; i < target->breakpoint_count; i++) {
        if (target->breakpoint_numbers[i] == number) {
            return target->breakpoints[i];
        }
    }
    return NULL;
}

static bool is_same_location(const Hydra__V1__Location *first, const Hydra__V1__Location *second) {
    return first->line == second->line && strcmp(first->file, second->file) == 0 &&
           strcmp(first->function, second->function) == 0;
}

/* The index of the one that was asked for so, or else the count. */
static size_t find_asked(const target *target, const Hydra__V1__Location *location) {
    size_t i = 0;
    while (i < target->breakpoint_count &&
           !is_same_location(target->breakpoints[i]->location, location)) {
        i++;
    }
    return i;
}

static void on_deleted(void *context, const mi_value *result, const char *error) {
    (void)result;
    target_finish_errand(context, error);
}

static Hydra__V1__RankBreakpoint *describe(const Hydra__V1__RankOrder *order,
                                           const mi_value *inserted) {
    Hydra__V1__RankBreakpoint *breakpoint = part_create(&hydra__v1__rank_breakpoint__descriptor);
    breakpoint->location = part_create(&hydra__v1__location__descriptor);
    breakpoint->location->file = copy_text(order->location->file);
    breakpoint->location->line = order->location->line;
    breakpoint->location->function = copy_text(order->location->function);
    breakpoint->condition = copy_text(order->expression);
    const mi_value *first_of_many = mi_items(inserted, "locations");
    breakpoint->place = part_place(first_of_many ? first_of_many : inserted);
    if (!breakpoint->place->function[0]) {
        free(breakpoint->place->function);
        breakpoint->place->function = copy_text(order->location->function);
    }
    return breakpoint;
}

static void on_inserted(void *context, const mi_value *result, const char *error) {
    target *target = context;
    const Hydra__V1__RankOrder *order = target->errand->order;
    if (error && !target->has_source && order->location->line > 0) {
        target_finish_without_source(target);
        return;
    }
    if (error) {
        target_finish_errand(target, error);
        return;
    }
    const mi_value *inserted = mi_find(result, "bkpt");
    size_t index = find_asked(target, order->location);
    if (index < target->breakpoint_count) {
        part_free(target->breakpoints[index]);
        gdb_ask(target->gdb, on_deleted, "-break-delete %d", target->breakpoint_numbers[index]);
    } else {
        target->breakpoint_count++;
    }
    target->breakpoints[index] = describe(order, inserted);
    target->breakpoint_numbers[index] = mi_number(inserted, "number");
    if (!gdb_is_busy(target->gdb)) {
        target_finish_errand(target, NULL);
    }
}

static void write_option(FILE *stream, const char *option, const char *text) {
    if (text[0]) {
        char *quoted = mi_quote(text);
        fprintf(stream, " %s %s", option, quoted);
        free(quoted);
    }
}

/* Each text is an option's value, in which gdb looks for no keyword, address or other option. */
static void insert(target *target, const Hydra__V1__RankOrder *order) {
    char *options;
    size_t size_bytes;
    FILE *stream = must(open_memstream(&options, &size_bytes));
    write_option(stream, "-c", order->expression);
    write_option(stream, "--source", order->location->file);
    write_option(stream, "--function", order->location->function);
    if (order->location->line > 0) {
        fprintf(stream, " --line %d", order->location->line);
    }
    if (fclose(stream) != 0) {
        out_of_memory();
    }
    gdb_ask(target->gdb, on_inserted, "-break-insert%s", options);
    free(options);
}

void breakpoints_set(target *target) {
    const Hydra__V1__RankOrder *order = target->errand->order;
    size_t index = find_asked(target, order->location);
    if (index == MOST_BREAKPOINTS) {
        char *problem = format_text("it has %d breakpoints already: clear one", MOST_BREAKPOINTS);
        target_finish_errand(target, problem);
        free(problem);
    } else if (index < target->breakpoint_count &&
               strcmp(target->breakpoints[index]->condition, order->expression) == 0) {
        target_finish_errand(target, NULL);
    } else {
        insert(target, order);
    }
}

/* By how it was asked for, or by the line on which it is shown. */
static bool is_meant(const Hydra__V1__RankBreakpoint *breakpoint,
                     const Hydra__V1__Location *location) {
    return !location || is_same_location(breakpoint->location, location) ||
           (location->line == breakpoint->place->line &&
            path_ends_with(breakpoint->place->file, location->file));
}

static void remove_breakpoint(target *target, size_t index) {
    part_free(target->breakpoints[index]);
    target->breakpoint_count--;
    for (size_t i = index; i < target->breakpoint_count; i++) {
        target->breakpoints[i] = target->breakpoints[i + 1];
        target->breakpoint_numbers[i] = target->breakpoint_numbers[i + 1];
    }
}

static void on_one_cleared(void *context, const mi_value *result, const char *error) {
    (void)result;
    if (error) {
        target_finish_errand(context, error);
    } else {
        breakpoints_clear(context);
    }
}

void breakpoints_clear(target *target) {
    for (size_t i = 0; i < target->breakpoint_count; i++) {
        if (is_meant(target->breakpoints[i], target->errand->order->location)) {
            gdb_ask(target->gdb, on_one_cleared, "-break-delete %d", target->breakpoint_numbers[i]);
            remove_breakpoint(target, i);
            return;
        }
    }
    target_finish_errand(target, NULL);
}
