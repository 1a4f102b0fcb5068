/* Making out why a rank has stopped, and whether it is to stay there. */
#include <signal.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "node/ranks/debugger/target.h"

#define DEATH_CHECKS 10
#define ERROR_FUNCTION "MPIR_Err_return_comm"

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *stop_text(const target *target, const char *name) {
    return mi_text(&target->stop->body, name);
}

static bool stop_says(const target *target, const char *name, const char *text) {
    return strcmp(stop_text(target, name), text) == 0;
}

static void close_stop(target *target) {
    mi_record_free(target->stop);
    target->stop = NULL;
}

static void settle(target *target, Hydra__V1__RankStatus__State state, const char *detail) {
    target_set_state(target, state, detail);
    close_stop(target);
}

static void settle_without_source(target *target) {
    char *detail = program_explain_no_source(&target->program);
    settle(target, STATE(PAUSED), detail);
    free(detail);
}

/* ---- The debugger's own breakpoints ---- */

/*
 * Each may be found only later, as main() is when a wrapper runs exec(). MPICH passes every error
 * to MPIR_Err_return_comm(). For a fatal one, that prints it, calls fflush() and ends the job.
 */
static const char *const trap_arguments[TRAP_COUNT] = {
    [TRAP_ABORT] = "--function PMPI_Abort",
    [TRAP_ERROR] = ("--function " ERROR_FUNCTION),
    [TRAP_MAIN] = "--function main",
    [TRAP_FATAL_ERROR] = "-t --function fflush",
};

static void set_trap(target *target, trap trap);
static void go_on(target *target);

static void on_trap_set(void *context, const mi_value *result, const char *error) {
    target *target = context;
    const mi_value *inserted = mi_find(result, "bkpt");
    trap trap = target->trap_being_set;
    target->traps[trap] = mi_number(inserted, "number");
    if (trap < TRAP_MAIN) {
        set_trap(target, trap + 1);
    } else if (trap == TRAP_MAIN && (error || mi_find(inserted, "pending"))) {
        settle_without_source(target);
    } else {
        go_on(target);
    }
}

static void set_trap(target *target, trap trap) {
    target->trap_being_set = trap;
    gdb_ask(target->gdb, on_trap_set, "-break-insert -f --qualified %s", trap_arguments[trap]);
}

static void prepare_to_start(target *target) {
    /* Until this, each thread that it made would join the stop in which it was handed over. */
    kill(target->program.process, SIGCONT);
    set_trap(target, TRAP_ABORT);
}

/* ---- Causes ---- */

static bool has_frame_of(const target *target, const char *function) {
    for (size_t i = 0; i < target->frame_count; i++) {
        if (strcmp(target->frames[i]->place->function, function) == 0) {
            return true;
        }
    }
    return false;
}

/* A breakpoint on an MPI function is met in the recording library, and again in MPI itself. */
static bool is_second_hit(const target *target, const Hydra__V1__RankBreakpoint *breakpoint) {
    if (!starts_with(breakpoint->location->function, "MPI_")) {
        return false;
    }
    for (size_t i = 1; i < target->frame_count && target->frames[i - 1]->library[0]; i++) {
        if (is_recording_library(target->frames[i]->library)) {
            return true;
        }
    }
    return false;
}

/* An error handler of the user's may call fflush() too. */
static bool is_in_fatal_error(const target *target) {
    for (size_t i = 0; i < target->frame_count && target->frames[i]->library[0]; i++) {
        if (strcmp(target->frames[i]->place->function, ERROR_FUNCTION) == 0) {
            return true;
        }
    }
    return false;
}

/* Each handle_ function returns whether it has dealt with the stop. Otherwise the rank goes on. */
static bool handle_trap(target *target, int number) {
    if (number == target->traps[TRAP_FATAL_ERROR]) {
        target->traps[TRAP_FATAL_ERROR] = 0;
        if (!is_in_fatal_error(target)) {
            return false;
        }
        settle(target, STATE(CRASHED), "a fatal MPI error, which its output describes");
    } else if (number == target->traps[TRAP_ERROR] && target->traps[TRAP_FATAL_ERROR] == 0) {
        set_trap(target, TRAP_FATAL_ERROR);
    } else if (number == target->traps[TRAP_ABORT]) {
        settle(target, STATE(CRASHED), "called MPI_Abort");
    } else if (number == target->traps[TRAP_MAIN] && target_own_frame(target) < 0) {
        settle_without_source(target);
    } else if (number == target->traps[TRAP_MAIN]) {
        settle(target, STATE(PAUSED), "");
    } else {
        return false;
    }
    return true;
}

static bool handle_breakpoint(target *target) {
    int number = mi_number(&target->stop->body, "bkptno");
    Hydra__V1__RankBreakpoint *breakpoint = breakpoints_find(target, number);
    if (!breakpoint) {
        return handle_trap(target, number);
    }
    if (is_second_hit(target, breakpoint)) {
        return false;
    }
    breakpoint->hit_count++;
    const char *error = target->condition_error;
    char *detail = error ? format_text("its condition failed: %s", error) : copy_text("");
    settle(target, STATE(AT_BREAKPOINT), detail);
    free(detail);
    return true;
}

static uint64_t stop_address(const target *target) {
    return target->frame_count > 0 ? target->frames[0]->address : 0;
}

/* UCX's handler prints a trace and raises the signal again, which comes there or once it returns.
 */
static bool is_same_crash(const target *target) {
    return target->has_crashed && (stop_address(target) == target->crash_address ||
                                   has_frame_of(target, "<signal handler called>"));
}

static bool handle_signal(target *target) {
    if (stop_says(target, "signal-name", "SIGSTOP") || is_same_crash(target)) {
        return false;
    }
    bool is_trap = stop_says(target, "signal-name", "SIGTRAP");
    char *detail = format_text("%s, %s", stop_text(target, "signal-name"),
                               stop_text(target, "signal-meaning"));
    if (!is_trap) {
        target->has_crashed = true;
        target->crash_address = stop_address(target);
    }
    settle(target, is_trap ? STATE(PAUSED) : STATE(CRASHED), detail);
    free(detail);
    return true;
}

static void on_depth_on_the_way(void *context, const mi_value *result, const char *error) {
    target *target = context;
    if (error) {
        settle(target, STATE(PAUSED), error);
        return;
    }
    position now = motion_find_position(target, result);
    now.ends_a_step = stop_says(target, "reason", "end-stepping-range");
    target->move = stepping_choose(target->goal, now);
    if (target->move.command) {
        close_stop(target);
        return;
    }
    const char *value = stop_text(target, "return-value");
    bool has_value = value[0] && target->goal.action == ACTION(FINISH);
    char *detail = has_value ? format_text("returned %s", value) : copy_text("");
    settle(target, STATE(PAUSED), detail);
    free(detail);
}

static void go_on(target *target) {
    if (target->goal.action == ACTION(RUN)) {
        close_stop(target);
    } else {
        gdb_ask(target->gdb, on_depth_on_the_way, "-stack-info-depth --thread %d", target->thread);
    }
}

static void judge_stop(target *target) {
    bool is_first = !target->is_attached;
    target->is_attached = true;
    if (!target->options->is_debugged) {
        close_stop(target);
    } else if (is_first) {
        prepare_to_start(target);
    } else if (!(stop_says(target, "reason", "breakpoint-hit") && handle_breakpoint(target)) &&
               !(stop_says(target, "reason", "signal-received") && handle_signal(target))) {
        go_on(target);
    }
}

/* ---- The stack, which is read first ---- */

void stop_forget_frames(target *target) {
    while (target->frame_count > 0) {
        part_free(target->frames[--target->frame_count]);
    }
}

static void ask_for_frames(target *target, int thread);

static void on_frames(void *context, const mi_value *result, const char *error) {
    target *target = context;
    int stopped_thread = mi_number(&target->stop->body, "thread-id");
    if (error && stopped_thread != 0 && stopped_thread != target->thread) {
        /* The thread that was wanted has ended. */
        motion_aim_to_run(target);
        ask_for_frames(target, stopped_thread);
        return;
    }
    stop_forget_frames(target);
    for (const mi_value *frame = mi_items(result, "stack");
         frame && target->frame_count < MOST_FRAMES; frame = frame->next) {
        target->frames[target->frame_count++] = program_describe_frame(&target->program, frame);
    }
    target->has_source |= target_own_frame(target) >= 0;
    judge_stop(target);
}

static void ask_for_frames(target *target, int thread) {
    target->thread = thread;
    gdb_ask(target->gdb, on_frames, "-stack-list-frames --thread %d 0 %d", thread, MOST_FRAMES - 1);
}

/* ---- What gdb says ---- */

/* gdb says that a condition failed on one line, and why on the next. */
void stop_note_log(target *target, const char *line) {
    bool is_heading = starts_with(line, "Error in testing") && strstr(line, "condition");
    if (is_heading || (target->condition_error && !target->condition_error[0])) {
        free(target->condition_error);
        target->condition_error = copy_bytes(line, is_heading ? 0 : strcspn(line, "\n"));
    }
}

void stop_examine(target *target) {
    if (starts_with(stop_text(target, "reason"), "exited")) {
        target_leave(target);
        return;
    }
    target->is_moving = false;
    target->is_interrupted = false;
    target->death_checks_left = 0;
    int thread = mi_number(&target->stop->body, "thread-id");
    if (!target->is_attached || thread == 0 || stop_says(target, "signal-name", "SIGSTOP")) {
        /* Any thread may have taken the signal, and MPI has some of its own. */
        thread = target->goal.action == ACTION(RUN) ? MAIN_THREAD : target->thread;
    }
    ask_for_frames(target, thread);
}

void stop_note_failure(target *target, const char *error) {
    if (!target->is_moving || !target->is_attached) {
        return;
    }
    if (strstr(error, "No such process")) {
        /* Most likely, one thread ended the process while gdb was still letting the others go. */
        target->death_checks_left = DEATH_CHECKS;
        return;
    }
    char *detail = format_text("gdb cannot go on: %s", error);
    target->is_moving = false;
    settle(target, STATE(PAUSED), detail);
    free(detail);
}
