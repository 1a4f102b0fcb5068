/* Attaching to a rank, letting it go, and making out why it has stopped. */
#include <signal.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "node/ranks/debugger/target.h"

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

static void aim_to_run(target *target) {
    target->goal = (goal){.action = ACTION(RUN)};
    target->move = MOVE_ON;
}

static position find_position(const target *target, const mi_value *depth) {
    position now = {.depth = mi_number(depth, "depth"), .own_frame = target_own_frame(target)};
    if (now.own_frame >= 0) {
        now.line = target->frames[now.own_frame]->place->line;
    }
    return now;
}

/* ---- Starting ---- */

static void on_attached(void *context, const mi_value *result, const char *error) {
    (void)result;
    if (error) {
        char *reason = format_text("gdb cannot attach to it: %s", error);
        target_lose(context, reason);
        free(reason);
    }
}

void motion_attach(target *target) {
    target->is_moving = true;
    aim_to_run(target);
    gdb_ask(target->gdb, on_attached, "-target-attach %d", target->program.process);
}

static void on_main_breakpoint(void *context, const mi_value *result, const char *error) {
    target *target = context;
    target->main_breakpoint = mi_number(mi_find(result, "bkpt"), "number");
    if (error) {
        settle_without_source(target);
    } else {
        close_stop(target);
    }
}

static void on_abort_breakpoint(void *context, const mi_value *result, const char *error) {
    (void)error;
    target *target = context;
    target->abort_breakpoint = mi_number(mi_find(result, "bkpt"), "number");
    gdb_ask(target->gdb, on_main_breakpoint, "-break-insert -t --qualified --function main");
}

static void prepare_to_start(target *target) {
    /* Until this, each thread that it made would join the stop in which it was handed over. */
    kill(target->program.process, SIGCONT);
    gdb_ask(target->gdb, on_abort_breakpoint, "-break-insert -f --qualified --function PMPI_Abort");
}

/* ---- Stops ---- */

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

/* These two return whether the rank is to stay where it is. */
static bool settle_at_breakpoint(target *target) {
    int number = mi_number(&target->stop->body, "bkptno");
    Hydra__V1__RankBreakpoint *breakpoint = breakpoints_find(target, number);
    if (number == target->abort_breakpoint) {
        settle(target, STATE(CRASHED), "called MPI_Abort");
    } else if (number == target->main_breakpoint && target_own_frame(target) < 0) {
        settle_without_source(target);
    } else if (number == target->main_breakpoint) {
        settle(target, STATE(PAUSED), "");
    } else if (breakpoint && !is_second_hit(target, breakpoint)) {
        breakpoint->hit_count++;
        settle(target, STATE(AT_BREAKPOINT), "");
    } else {
        return false;
    }
    return true;
}

static bool settle_at_signal(target *target) {
    /* UCX's handler prints a trace and raises the signal again. That is no second crash. */
    if (stop_says(target, "signal-name", "SIGSTOP") ||
        (target->has_crashed && has_frame_of(target, "<signal handler called>"))) {
        return false;
    }
    bool is_trap = stop_says(target, "signal-name", "SIGTRAP");
    char *detail = format_text("%s, %s", stop_text(target, "signal-name"),
                               stop_text(target, "signal-meaning"));
    target->has_crashed |= !is_trap;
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
    position now = find_position(target, result);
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

static void judge_stop(target *target) {
    bool is_first = !target->is_attached;
    target->is_attached = true;
    if (!target->options->is_debugged) {
        close_stop(target);
        return;
    }
    if (is_first) {
        prepare_to_start(target);
        return;
    }
    if ((stop_says(target, "reason", "breakpoint-hit") && settle_at_breakpoint(target)) ||
        (stop_says(target, "reason", "signal-received") && settle_at_signal(target))) {
        return;
    }
    if (target->goal.action == ACTION(RUN)) {
        close_stop(target);
    } else {
        gdb_ask(target->gdb, on_depth_on_the_way, "-stack-info-depth --thread %d", target->thread);
    }
}

void motion_forget_frames(target *target) {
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
        aim_to_run(target);
        ask_for_frames(target, stopped_thread);
        return;
    }
    motion_forget_frames(target);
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

void motion_examine_stop(target *target) {
    if (starts_with(stop_text(target, "reason"), "exited")) {
        target_leave(target);
        return;
    }
    target->is_moving = false;
    target->is_interrupted = false;
    int thread = mi_number(&target->stop->body, "thread-id");
    if (!target->is_attached || thread == 0 || stop_says(target, "signal-name", "SIGSTOP")) {
        /* Any thread may have taken the signal, and MPI has some of its own. */
        thread = target->goal.action == ACTION(RUN) ? MAIN_THREAD : target->thread;
    }
    ask_for_frames(target, thread);
}

/* ---- Going on ---- */

void motion_note_failure(target *target, const char *error) {
    if (target->is_moving && target->is_attached) {
        char *detail = format_text("gdb cannot go on: %s", error);
        target->is_moving = false;
        settle(target, STATE(PAUSED), detail);
        free(detail);
    }
}

static void on_resumed(void *context, const mi_value *result, const char *error) {
    (void)result;
    if (error) {
        motion_note_failure(context, error);
    }
}

static void on_detached(void *context, const mi_value *result, const char *error) {
    (void)result;
    (void)error;
    target_leave(context);
}

void motion_resume(target *target) {
    target->is_moving = true;
    if (target->options->is_debugged) {
        gdb_ask(target->gdb, on_resumed, "%s --thread %d --frame %d", target->move.command,
                target->thread, target->move.frame);
    } else {
        gdb_ask(target->gdb, on_detached, "-target-detach");
    }
}

static void on_depth_at_the_start(void *context, const mi_value *result, const char *error) {
    target *target = context;
    if (error) {
        target_finish_errand(target, error);
        return;
    }
    position start = find_position(target, result);
    goal goal = stepping_aim(target->errand->order->action, start);
    if (goal.action == ACTION(FINISH) && goal.depth <= 1) {
        target_finish_errand(target, "it is in its outermost function: let it run instead");
        return;
    }
    target->goal = goal;
    target->move = stepping_choose(goal, start);
    target_set_state(target, STATE(RUNNING), "");
    target_finish_errand(target, NULL);
}

static void begin_step(target *target) {
    if (target->state == STATE(RUNNING)) {
        target_finish_errand(target, "it is running: pause it first");
    } else if (target->state == STATE(CRASHED)) {
        target_finish_errand(target, "it has crashed, so it can only be run to its end");
    } else if (!target->has_source) {
        target_finish_without_source(target);
    } else if (target_own_frame(target) < 0) {
        target_finish_errand(target, "it is not in the program's own source: let it run instead");
    } else {
        gdb_ask(target->gdb, on_depth_at_the_start, "-stack-info-depth --thread %d",
                target->thread);
    }
}

void motion_act(target *target) {
    switch (target->errand->order->action) {
    case ACTION(RUN):
        aim_to_run(target);
        target_set_state(target, STATE(RUNNING), "");
        target_finish_errand(target, NULL);
        break;
    case ACTION(PAUSE):
        if (!target_is_stopped(target)) {
            target_set_state(target, STATE(PAUSED), "");
        }
        target_finish_errand(target, NULL);
        break;
    default:
        begin_step(target);
    }
}
