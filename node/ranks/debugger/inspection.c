/* Reading a rank's stack, variables and registers. */
#include <string.h>

#include "cluster/program/memory.h"
#include "node/ranks/debugger/target.h"

#define MOST_VARIABLES 500

static Hydra__V1__Frame *copy_frame(const Hydra__V1__Frame *frame) {
    Hydra__V1__Frame *copy = part_create(&hydra__v1__frame__descriptor);
    copy->address = frame->address;
    copy->library = copy_text(frame->library);
    copy->place = part_create(&hydra__v1__place__descriptor);
    copy->place->function = copy_text(frame->place->function);
    copy->place->file = copy_text(frame->place->file);
    copy->place->line = frame->place->line;
    return copy;
}

void inspect_stack(target *target) {
    Hydra__V1__RankReport *report = target->errand->report;
    for (size_t i = 0; i < target->frame_count; i++) {
        report->frames = grow(report->frames, i, sizeof *report->frames);
        report->frames[report->n_frames++] = copy_frame(target->frames[i]);
    }
    target_finish_errand(target, target->frame_count > 0 ? NULL : "gdb cannot read its stack");
}

static int chosen_frame(const target *target) {
    const Hydra__V1__RankOrder *order = target->errand->order;
    if (hydra__v1__rank_order__has_frame(order)) {
        return order->frame;
    }
    int own_frame = target_own_frame(target);
    return own_frame < 0 ? 0 : own_frame;
}

/* Finishes the errand instead, if it has no such frame to look at. */
static void ask_in_frame(target *target, gdb_callback *answered, const char *command,
                         const char *arguments) {
    int frame = chosen_frame(target);
    if (!target_is_stopped(target)) {
        target_finish_errand(target, "it is running: pause it first");
    } else if ((size_t)frame >= target->frame_count) {
        char *problem =
            format_text("there is no frame %d: its stack shows %zu", frame, target->frame_count);
        target_finish_errand(target, problem);
        free(problem);
    } else {
        gdb_ask(target->gdb, answered, "%s --thread %d --frame %d %s", command, target->thread,
                frame, arguments);
    }
}

static Hydra__V1__Variable *add_variable(Hydra__V1__RankReport *report, const char *name) {
    Hydra__V1__Variable *variable = part_create(&hydra__v1__variable__descriptor);
    variable->name = part_text(name);
    report->variables = grow(report->variables, report->n_variables, sizeof *report->variables);
    report->variables[report->n_variables++] = variable;
    return variable;
}

/* ---- Locals ---- */

static void on_local_values(void *context, const mi_value *result, const char *error) {
    target *target = context;
    Hydra__V1__RankReport *report = target->errand->report;
    const mi_value *item = mi_items(result, "variables");
    for (size_t i = 0; item && i < report->n_variables; i++, item = item->next) {
        report->variables[i]->value = part_text(mi_text(item, "value"));
    }
    target_finish_errand(target, error);
}

/* gdb gives either every type or every value, but not both at once. */
static void on_local_types(void *context, const mi_value *result, const char *error) {
    target *target = context;
    Hydra__V1__RankReport *report = target->errand->report;
    if (error) {
        target_finish_errand(target, error);
        return;
    }
    for (const mi_value *item = mi_items(result, "variables");
         item && report->n_variables < MOST_VARIABLES; item = item->next) {
        add_variable(report, mi_text(item, "name"))->type = part_text(mi_text(item, "type"));
    }
    ask_in_frame(target, on_local_values, "-stack-list-variables", "--all-values");
}

void inspect_locals(target *target) {
    if (target->has_source || !target_is_stopped(target)) {
        ask_in_frame(target, on_local_types, "-stack-list-variables", "--simple-values");
    } else {
        target_finish_without_source(target);
    }
}

/* ---- Registers ---- */

static void drop_variables_without_values(Hydra__V1__RankReport *report) {
    size_t kept = 0;
    for (size_t i = 0; i < report->n_variables; i++) {
        if (report->variables[i]->value[0]) {
            report->variables[kept++] = report->variables[i];
        } else {
            part_free(report->variables[i]);
        }
    }
    report->n_variables = kept;
}

/* From the first vector on, they are long, or are parts of the ones before. */
static void on_register_values(void *context, const mi_value *result, const char *error) {
    target *target = context;
    Hydra__V1__RankReport *report = target->errand->report;
    for (const mi_value *item = mi_items(result, "register-values");
         item && mi_text(item, "value")[0] != '{'; item = item->next) {
        size_t number = (size_t)mi_number(item, "number");
        if (number < report->n_variables && !report->variables[number]->value[0]) {
            report->variables[number]->value = part_text(mi_text(item, "value"));
        }
    }
    drop_variables_without_values(report);
    target_finish_errand(target, error);
}

static void on_register_names(void *context, const mi_value *result, const char *error) {
    target *target = context;
    Hydra__V1__RankReport *report = target->errand->report;
    if (error) {
        target_finish_errand(target, error);
        return;
    }
    for (const mi_value *item = mi_items(result, "register-names");
         item && report->n_variables < MOST_VARIABLES; item = item->next) {
        add_variable(report, item->text ? item->text : "");
    }
    ask_in_frame(target, on_register_values, "-data-list-register-values", "--skip-unavailable x");
}

void inspect_registers(target *target) {
    ask_in_frame(target, on_register_names, "-data-list-register-names", "");
}

/* ---- Expressions ---- */

static void on_value(void *context, const mi_value *result, const char *error) {
    target *target = context;
    errand *errand = target->errand;
    if (!error) {
        add_variable(errand->report, errand->order->expression)->value =
            part_text(mi_text(result, "value"));
        target_finish_errand(target, NULL);
    } else if (strstr(error, "may-call-functions")) {
        target_finish_errand(target, "an expression may not call a function");
    } else if (!target->has_source && strstr(error, "No symbol")) {
        target_finish_without_source(target);
    } else {
        target_finish_errand(target, error);
    }
}

void inspect_expression(target *target) {
    char *quoted = mi_quote(target->errand->order->expression);
    ask_in_frame(target, on_value, "-data-evaluate-expression", quoted);
    free(quoted);
}
