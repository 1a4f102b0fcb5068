/* Attaching to a rank, and letting it go. */
#include "cluster/program/memory.h"
#include "node/ranks/debugger/target.h"

void motion_aim_to_run(target *target) {
    target->goal = (goal){.action = ACTION(RUN)};
    target->move = MOVE_ON;
}

position motion_find_position(const target *target, const mi_value *depth) {
    position now = {.depth = mi_number(depth, "depth"), .own_frame = target_own_frame(target)};
    if (now.own_frame >= 0) {
        now.line = target->frames[now.own_frame]->place->line;
    }
    return now;
}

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
    motion_aim_to_run(target);
    gdb_ask(target->gdb, on_attached, "-target-attach %d", target->program.process);
}

static void on_resumed(void *context, const mi_value *result, const char *error) {
    (void)result;
    if (error) {
        stop_note_failure(context, error);
    }
}

static void on_detached(void *context, const mi_value *result, const char *error) {
    (void)result;
    (void)error;
    target_leave(context);
}

void motion_resume(target *target) {
    free(target->condition_error);
    target->condition_error = NULL;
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
    position start = motion_find_position(target, result);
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
        motion_aim_to_run(target);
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
