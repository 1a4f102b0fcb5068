/* One rank: its gdb's life, and whose turn it is. */
#include "node/ranks/debugger/target.h"

#include <signal.h>
#include <string.h>

#include "cluster/program/memory.h"

target *target_create(struct event_base *base, const debugger_options *options,
                      struct event *changed, int rank, pid_t process) {
    target *target = allocate(1, sizeof *target);
    target->rank = rank;
    target->process = process;
    target->program.process = process;
    target->options = options;
    target->base = base;
    target->changed = changed;
    hy_list_init(&target->errands);
    target_set_state(target, options->is_debugged ? STATE(STARTING) : STATE(RUNNING), "");
    return target;
}

void target_set_state(target *target, Hydra__V1__RankStatus__State state, const char *detail) {
    free(target->detail);
    target->detail = part_text(detail);
    target->state = state;
    target->stop_count += target_is_stopped(target);
    event_active(target->changed, 0, 0);
}

bool target_is_stopped(const target *target) {
    return target->state == STATE(PAUSED) || target->state == STATE(AT_BREAKPOINT) ||
           target->state == STATE(CRASHED);
}

static bool has_ended(const target *target) {
    return target->state == STATE(EXITED) || target->state == STATE(FAILED);
}

int target_own_frame(const target *target) {
    for (size_t i = 0; i < target->frame_count; i++) {
        if (!target->frames[i]->library[0]) {
            return (int)i;
        }
    }
    return -1;
}

/* ---- Errands ---- */

void errand_set_problem(errand *errand, const char *problem) {
    if (!errand->report->problem[0]) {
        errand->report->problem = part_text(problem[0] ? problem : "gdb gave no reason");
    }
}

static void finish(target *target, errand *errand, const char *problem) {
    if (problem) {
        errand_set_problem(errand, problem);
    }
    hy_list_remove(&errand->link);
    errand->is_done = true;
    event_active(target->changed, 0, 0);
}

void target_finish_errand(target *target, const char *problem) {
    finish(target, target->errand, problem);
    target->errand = NULL;
}

void target_finish_without_source(target *target) {
    char *problem = program_explain_no_source(&target->program);
    target_finish_errand(target, problem);
    free(problem);
}

static errand *first_errand(const target *target) {
    return hy_list_is_empty(&target->errands) ? NULL
                                              : CONTAINER_OF(target->errands.next, errand, link);
}

static void fail_errands(target *target, const char *problem) {
    target->errand = NULL;
    for (errand *errand; (errand = first_errand(target));) {
        /* A group may be told to run or pause when some of it has ended. */
        const Hydra__V1__RankOrder *order = errand->order;
        bool is_moot = has_ended(target) && order->kind == KIND(ACT) &&
                       (order->action == ACTION(RUN) || order->action == ACTION(PAUSE));
        finish(target, errand, is_moot ? NULL : problem);
    }
}

static bool needs_standstill(const target *target, const Hydra__V1__RankOrder *order) {
    if (order->kind == KIND(ACT)) {
        return order->action == ACTION(PAUSE) ||
               (order->action == ACTION(RUN) && target->goal.action != ACTION(RUN));
    }
    return order->kind == KIND(STACK) || order->kind == KIND(SET_BREAKPOINT) ||
           order->kind == KIND(CLEAR_BREAKPOINT);
}

static void (*const beginnings[])(target *) = {
    [KIND(ACT)] = motion_act,
    [KIND(SET_BREAKPOINT)] = breakpoints_set,
    [KIND(CLEAR_BREAKPOINT)] = breakpoints_clear,
    [KIND(STACK)] = inspect_stack,
    [KIND(LOCALS)] = inspect_locals,
    [KIND(REGISTERS)] = inspect_registers,
    [KIND(EVALUATE)] = inspect_expression,
    [KIND(LIST_SOURCES)] = sources_list,
    [KIND(READ_SOURCE)] = sources_read,
};

/* Unlike gdb's SIGINT, this cannot be blocked, and need not wait for gdb to be given a CPU. */
static void interrupt(target *target) {
    if (target->is_attached && !target->is_interrupted) {
        target->is_interrupted = true;
        kill(target->program.process, SIGSTOP);
    }
}

static void proceed(void *context) {
    target *target = context;
    while (target->gdb && !gdb_is_busy(target->gdb)) {
        errand *errand = target->state == STATE(STARTING) ? NULL : first_errand(target);
        if (target->stop) {
            stop_examine(target);
        } else if (errand && target->is_moving && needs_standstill(target, errand->order)) {
            interrupt(target);
            return;
        } else if (errand) {
            target->errand = errand;
            beginnings[errand->order->kind](target);
        } else if (!target->is_moving && !target_is_stopped(target)) {
            motion_resume(target);
        } else {
            return;
        }
    }
}

static void freeze(target *target) {
    if (!target->is_frozen) {
        target->is_frozen = true;
        target->program.process = target->process;
        program_look_past_shells(&target->program);
        kill(target->program.process, SIGSTOP);
    }
}

void target_thaw(target *target) {
    if (target->is_frozen) {
        target->is_frozen = false;
        kill(target->program.process, SIGCONT);
    }
}

void target_add_errand(target *target, errand *errand) {
    hy_list_append(&target->errands, &errand->link);
    if (has_ended(target)) {
        fail_errands(target, "it has ended");
    } else if (!target->options->is_debugged) {
        freeze(target);
    }
    proceed(target);
}

void target_withdraw_errand(target *target, errand *errand) {
    errand_set_problem(errand, target->state == STATE(STARTING) ? "it has not reached main() yet"
                                                                : "gdb did not answer in time");
    if (errand != target->errand) {
        finish(target, errand, NULL);
    }
    if (target->gdb && !target->options->is_debugged && !first_errand(target)) {
        gdb_kill(target->gdb);
    }
}

/* ---- gdb ---- */

static void on_record(void *context, mi_record *record) {
    target *target = context;
    if (record->kind == MI_EXECUTION && strcmp(record->body.name, "stopped") == 0) {
        mi_record_free(target->stop);
        target->stop = record;
        return;
    }
    if (record->kind == MI_NOTICE) {
        program_note(&target->program, &record->body);
    } else if (record->kind == MI_LOG) {
        stop_note_log(target, record->body.text);
    } else if (record->kind == MI_RESULT && strcmp(record->body.name, "error") == 0) {
        stop_note_failure(target, mi_text(&record->body, "msg"));
    }
    mi_record_free(record);
}

static void forget_gdb(target *target) {
    gdb_destroy(target->gdb);
    target->gdb = NULL;
    mi_record_free(target->stop);
    target->stop = NULL;
    target->is_attached = false;
    target->is_interrupted = false;
    program_forget_libraries(&target->program);
}

void target_leave(target *target) {
    target->is_leaving = true;
    if (target->gdb) {
        gdb_kill(target->gdb);
    }
}

void target_check_for_death(target *target) {
    if (!target->gdb || (!target_is_stopped(target) && target->death_checks_left == 0)) {
        return;
    }
    if (program_is_dead(&target->program)) {
        target_leave(target);
    } else if (target->death_checks_left > 0 && --target->death_checks_left == 0) {
        stop_note_failure(target, "a thread ended as it was let go");
        proceed(target);
    }
}

void target_lose(target *target, const char *reason) {
    target_leave(target);
    fail_errands(target, reason);
    if (target->options->is_debugged) {
        char *printable = part_text(reason);
        target->options->lost(target->rank, printable, target->options->context);
        free(printable);
    }
}

static void on_gdb_ended(void *context, const char *reason) {
    target *target = context;
    forget_gdb(target);
    event_active(target->changed, 0, 0);
    if (!target->is_leaving) {
        target_lose(target, reason);
    }
}

bool target_needs_gdb(const target *target) {
    if (target->gdb || has_ended(target)) {
        return false;
    }
    return target->options->is_debugged ? !target->is_leaving : first_errand(target) != NULL;
}

void target_start_gdb(target *target) {
    static const gdb_handlers handlers = {on_record, proceed, on_gdb_ended};
    hydra_status status;
    char *source_path = program_source_path(&target->program);
    target->is_leaving = false;
    target->gdb = gdb_start(target->base, source_path, &handlers, target, &status);
    free(source_path);
    if (target->gdb) {
        motion_attach(target);
    } else {
        target_lose(target, status.message);
    }
}

void target_note_end(target *target, bool has_succeeded, const char *detail) {
    /* Its id is no longer its own, but a script's command may live on. */
    target->is_frozen &= target->program.process != target->process;
    target_leave(target);
    target_set_state(target, has_succeeded ? STATE(EXITED) : STATE(FAILED), detail);
    fail_errands(target, "it has ended");
}

void target_destroy(target *target) {
    forget_gdb(target);
    target_thaw(target);
    fail_errands(target, "it has ended");
    stop_forget_frames(target);
    for (size_t i = 0; i < target->breakpoint_count; i++) {
        part_free(target->breakpoints[i]);
    }
    free(target->condition_error);
    free(target->detail);
    free(target);
}
