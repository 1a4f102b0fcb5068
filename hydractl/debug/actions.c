/* What the debugger's commands do to the ranks, and show of them. */
#include "hydractl/debug/actions.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "hydractl/debug/views.h"
#include "hydractl/report.h"

#define CONDITION_MARK " if "
#define LINES_AROUND 5

static bool parse_number(const char *text, int *number) {
    char *end;
    long value = strtol(text, &end, 10);
    *number = (int)value;
    return isdigit((unsigned char)text[0]) && !*end && value < INT_MAX / 2;
}

static bool accept_problems(Hydra__V1__RankProblem *const *problems, size_t count) {
    report_problems(problems, count);
    return count == 0;
}

/* ---- Running ---- */

static bool act(debug_session *session, Hydra__V1__RankAction action, const char *text,
                hydra_status *status) {
    if (text[0] && strcmp(text, "&") != 0) {
        return refuse(status, "only & may follow; to choose ranks, use \"on\" or \"focus\"");
    }
    Hydra__V1__ControlRequest request = HYDRA__V1__CONTROL_REQUEST__INIT;
    request.job_id = session->job->id;
    request.ranks = rank_set_format(&session->focus);
    request.action = action;
    Hydra__V1__Ranks *ranks =
        hydra_v1_debugging_control(session->job->channel, &request, &debug_call, status);
    bool ok = ranks != NULL;
    if (ok) {
        session->frame = -1;
        report_problems(ranks->problems, ranks->n_problems);
        ok = ranks->n_problems != 1 || strcmp(ranks->problems[0]->ranks, request.ranks) != 0;
    }
    free(request.ranks);
    hydra_message_free(ranks);
    return ok && (text[0] || watching_wait(session, status));
}

bool run_ranks(debug_session *session, char *text, hydra_status *status) {
    return act(session, HYDRA__V1__RANK_ACTION__RUN, text, status);
}

bool pause_ranks(debug_session *session, char *text, hydra_status *status) {
    return act(session, HYDRA__V1__RANK_ACTION__PAUSE, text, status);
}

bool step_into(debug_session *session, char *text, hydra_status *status) {
    return act(session, HYDRA__V1__RANK_ACTION__STEP, text, status);
}

bool step_over(debug_session *session, char *text, hydra_status *status) {
    return act(session, HYDRA__V1__RANK_ACTION__NEXT, text, status);
}

bool step_out(debug_session *session, char *text, hydra_status *status) {
    return act(session, HYDRA__V1__RANK_ACTION__FINISH, text, status);
}

bool wait_for_ranks(debug_session *session, char *text, hydra_status *status) {
    (void)text;
    return watching_wait(session, status);
}

/* ---- Places ---- */

static const Hydra__V1__Place *find_present_place(debug_session *session, hydra_status *status) {
    if (!watching_look(session, status)) {
        return NULL;
    }
    for (size_t i = 0; i < session->latest->n_ranks; i++) {
        const Hydra__V1__RankStatus *rank = session->latest->ranks[i];
        if (rank_set_has(&session->focus, rank->rank) && rank->place && rank->place->file[0]) {
            return rank->place;
        }
    }
    refuse(status, "no rank is stopped in your source, so name the file too, as in main.c:12");
    return NULL;
}

/* Reads LINE, FILE:LINE or FUNCTION. Its `file` is then for free(), even on failure. */
static bool parse_location(debug_session *session, char *text, Hydra__V1__Location *location,
                           hydra_status *status) {
    char *colon = strrchr(text, ':');
    if (colon && parse_number(colon + 1, &location->line)) {
        *colon = '\0';
        location->file = listing_find_file(session, text, status);
    } else if (parse_number(text, &location->line)) {
        const Hydra__V1__Place *place = find_present_place(session, status);
        location->file = place ? copy_text(place->file) : NULL;
    } else {
        location->line = 0;
        location->function = text;
        location->file = copy_text("");
    }
    return location->file != NULL;
}

bool list_source(debug_session *session, char *text, hydra_status *status) {
    if (!text[0]) {
        const Hydra__V1__Place *place = find_present_place(session, status);
        return place && listing_show(session, place->file, place->line - LINES_AROUND,
                                     place->line + LINES_AROUND, status);
    }
    Hydra__V1__Location location = HYDRA__V1__LOCATION__INIT;
    bool ok = parse_location(session, text, &location, status);
    if (ok && location.function[0]) {
        free(location.file);
        location.file = listing_find_file(session, text, status);
        ok = location.file && listing_show(session, location.file, 0, INT_MAX, status);
    } else if (ok) {
        ok = listing_show(session, location.file, location.line - LINES_AROUND,
                          location.line + LINES_AROUND, status);
    }
    free(location.file);
    return ok;
}

bool list_sources(debug_session *session, char *text, hydra_status *status) {
    (void)text;
    Hydra__V1__ListSourcesResponse *sources = ask_for_sources(session->job, status);
    bool ok = sources != NULL;
    for (size_t i = 0; ok && i < sources->n_files; i++) {
        print_text(stdout, sources->files[i]);
        putchar('\n');
    }
    hydra_message_free(sources);
    return ok;
}

/* ---- Breakpoints ---- */

typedef Hydra__V1__Ranks *breakpoint_method(hydra_channel *channel,
                                            const Hydra__V1__BreakpointRequest *request,
                                            const hydra_call_options *options,
                                            hydra_status *status);

static bool change_breakpoints(debug_session *session, breakpoint_method *method, char *where,
                               char *condition, hydra_status *status) {
    Hydra__V1__Location location = HYDRA__V1__LOCATION__INIT;
    Hydra__V1__BreakpointRequest request = HYDRA__V1__BREAKPOINT_REQUEST__INIT;
    request.job_id = session->job->id;
    request.ranks = rank_set_format(&session->focus);
    request.condition = condition;
    request.location = where[0] ? &location : NULL;
    Hydra__V1__Ranks *ranks = !where[0] || parse_location(session, where, &location, status)
                                  ? method(session->job->channel, &request, &debug_call, status)
                                  : NULL;
    bool ok = ranks && accept_problems(ranks->problems, ranks->n_problems);
    if (ok && ranks->n_breakpoints > 0) {
        print_breakpoints(ranks);
    }
    free(where[0] ? location.file : NULL);
    free(request.ranks);
    hydra_message_free(ranks);
    return ok;
}

bool set_breakpoint(debug_session *session, char *text, hydra_status *status) {
    if (!text[0]) {
        bool ok = watching_look(session, status);
        if (ok) {
            print_breakpoints(session->latest);
        }
        return ok;
    }
    char *condition = strstr(text, CONDITION_MARK);
    if (condition) {
        *condition = '\0';
        condition += strlen(CONDITION_MARK);
    }
    if (isdigit((unsigned char)text[0]) && strpbrk(text, BLANKS) && !strchr(text, ':')) {
        return refuse(status,
                      "write a breakpoint as in \"break main.c:12\" or \"break 12 if i > 3\"");
    }
    return change_breakpoints(session, hydra_v1_debugging_set_breakpoint, text,
                              condition ? condition : "", status);
}

bool clear_breakpoint(debug_session *session, char *text, hydra_status *status) {
    return change_breakpoints(session, hydra_v1_debugging_clear_breakpoint, text, "", status);
}

/* ---- Looking ---- */

bool show_ranks(debug_session *session, char *text, hydra_status *status) {
    (void)text;
    bool ok = watching_look(session, status);
    if (ok) {
        print_states(session->latest->ranks, session->latest->n_ranks, NULL, NULL);
    }
    return ok;
}

bool show_stacks(debug_session *session, char *text, hydra_status *status) {
    if (text[0] && strcmp(text, "full") != 0) {
        return refuse(status, "only \"full\" may follow; to choose ranks, use \"on\" or \"focus\"");
    }
    return watching_show_stacks(session, &session->focus, text[0] != '\0', status);
}

bool choose_frame(debug_session *session, char *text, hydra_status *status) {
    int frame = -1;
    if (text[0] && !parse_number(text, &frame)) {
        return refuse(status, "a frame is a number that \"where\" shows for one rank");
    }
    session->frame = frame;
    return frame < 0 || watching_show_stacks(session, &session->focus, false, status);
}

typedef Hydra__V1__Variables *frame_method(hydra_channel *channel,
                                           const Hydra__V1__FrameRequest *request,
                                           const hydra_call_options *options, hydra_status *status);

static bool show_frames(debug_session *session, frame_method *method) {
    Hydra__V1__FrameRequest request = HYDRA__V1__FRAME_REQUEST__INIT;
    request.job_id = session->job->id;
    if (session->frame >= 0) {
        hydra__v1__frame_request__set_frame(&request, session->frame);
    }
    bool ok = true;
    for (; request.rank < session->rank_count && !watching_take_signals(session); request.rank++) {
        if (!rank_set_has(&session->focus, request.rank)) {
            continue;
        }
        hydra_status status;
        Hydra__V1__Variables *variables =
            method(session->job->channel, &request, &debug_call, &status);
        if (!variables) {
            fflush(stdout);
            report_failure("%s", status.message);
            ok = false;
            continue;
        }
        if (rank_set_count(&session->focus) > 1) {
            printf("rank %d:\n", request.rank);
        }
        print_variables(variables);
        hydra_message_free(variables);
    }
    return ok;
}

bool show_locals(debug_session *session, char *text, hydra_status *status) {
    (void)text;
    (void)status;
    return show_frames(session, hydra_v1_debugging_get_locals);
}

bool show_registers(debug_session *session, char *text, hydra_status *status) {
    (void)text;
    (void)status;
    return show_frames(session, hydra_v1_debugging_get_registers);
}

bool show_value(debug_session *session, char *text, hydra_status *status) {
    Hydra__V1__EvaluateRequest request = HYDRA__V1__EVALUATE_REQUEST__INIT;
    request.job_id = session->job->id;
    request.ranks = rank_set_format(&session->focus);
    request.expression = text;
    if (session->frame >= 0) {
        hydra__v1__evaluate_request__set_frame(&request, session->frame);
    }
    Hydra__V1__Values *values =
        hydra_v1_debugging_evaluate(session->job->channel, &request, &debug_call, status);
    bool ok = values != NULL;
    for (size_t i = 0; ok && i < values->n_groups; i++) {
        print_for_ranks(values->groups[i]->ranks, values->groups[i]->value);
    }
    ok = ok && accept_problems(values->problems, values->n_problems);
    free(request.ranks);
    hydra_message_free(values);
    return ok;
}

bool show_messages(debug_session *session, char *text, hydra_status *status) {
    (void)text;
    Hydra__V1__Messages *messages = ask_for_messages(session->job, status);
    bool ok = messages != NULL;
    if (ok) {
        print_messages(messages);
    }
    hydra_message_free(messages);
    return ok;
}
