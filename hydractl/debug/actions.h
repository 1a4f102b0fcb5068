/* What the debugger's commands do to the ranks, and show of them. */
#ifndef HYDRACTL_DEBUG_ACTIONS_H
#define HYDRACTL_DEBUG_ACTIONS_H

#include "hydractl/debug/session.h"

#define BLANKS " \t\r"

/* `text` is the rest of the line. A failure with no message has been reported already. */
typedef bool debug_action(debug_session *session, char *text, hydra_status *status);

debug_action run_ranks;
debug_action pause_ranks;
debug_action step_into;
debug_action step_over;
debug_action step_out;
debug_action wait_for_ranks;
debug_action list_source;
debug_action list_sources;
debug_action set_breakpoint;
debug_action clear_breakpoint;
debug_action show_ranks;
debug_action show_stacks;
debug_action choose_frame;
debug_action show_locals;
debug_action show_registers;
debug_action show_value;
debug_action show_messages;

static inline bool refuse(hydra_status *status, const char *cause) {
    return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s", cause);
}

#endif
