/* The commands that a user types at the debugger's prompt. */
#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "hydractl/debug/session.h"
#include "hydractl/debug/views.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define BLANKS " \t\r"
#define CONDITION_MARK " if "
#define LINES_AROUND 5

/* `text` is the rest of the line. A failure with no message has been reported already. */
typedef bool debug_action(debug_session *session, char *text, hydra_status *status);

static bool refuse(hydra_status *status, const char *cause) {
    return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s", cause);
}

static char *take_word(char **text) {
    char *word = *text + strspn(*text, BLANKS);
    char *end = word + strcspn(word, BLANKS);
    *text = end + strspn(end, BLANKS);
    *end = '\0';
    return word;
}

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

static bool run_ranks(debug_session *session, char *text, hydra_status *status) {
    return act(session, HYDRA__V1__RANK_ACTION__RUN, text, status);
}

static bool pause_ranks(debug_session *session, char *text, hydra_status *status) {
    return act(session, HYDRA__V1__RANK_ACTION__PAUSE, text, status);
}

static bool step_into(debug_session *session, char *text, hydra_status *status) {
    return act(session, HYDRA__V1__RANK_ACTION__STEP, text, status);
}

static bool step_over(debug_session *session, char *text, hydra_status *status) {
    return act(session, HYDRA__V1__RANK_ACTION__NEXT, text, status);
}

static bool step_out(debug_session *session, char *text, hydra_status *status) {
    return act(session, HYDRA__V1__RANK_ACTION__FINISH, text, status);
}

static bool wait_for_ranks(debug_session *session, char *text, hydra_status *status) {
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

static bool list_source(debug_session *session, char *text, hydra_status *status) {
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

static bool list_sources(debug_session *session, char *text, hydra_status *status) {
    (void)text;
    Hydra__V1__ListSourcesRequest request = HYDRA__V1__LIST_SOURCES_REQUEST__INIT;
    request.job_id = session->job->id;
    Hydra__V1__ListSourcesResponse *sources =
        hydra_v1_debugging_list_sources(session->job->channel, &request, &debug_call, status);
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

static bool set_breakpoint(debug_session *session, char *text, hydra_status *status) {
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

static bool clear_breakpoint(debug_session *session, char *text, hydra_status *status) {
    return change_breakpoints(session, hydra_v1_debugging_clear_breakpoint, text, "", status);
}

/* ---- Looking ---- */

static bool show_ranks(debug_session *session, char *text, hydra_status *status) {
    (void)text;
    bool ok = watching_look(session, status);
    if (ok) {
        print_states(session->latest->ranks, session->latest->n_ranks, NULL, NULL);
    }
    return ok;
}

static bool show_stacks(debug_session *session, char *text, hydra_status *status) {
    if (text[0] && strcmp(text, "full") != 0) {
        return refuse(status, "only \"full\" may follow; to choose ranks, use \"on\" or \"focus\"");
    }
    return watching_show_stacks(session, &session->focus, text[0] != '\0', status);
}

static bool choose_frame(debug_session *session, char *text, hydra_status *status) {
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

static bool show_locals(debug_session *session, char *text, hydra_status *status) {
    (void)text;
    (void)status;
    return show_frames(session, hydra_v1_debugging_get_locals);
}

static bool show_registers(debug_session *session, char *text, hydra_status *status) {
    (void)text;
    (void)status;
    return show_frames(session, hydra_v1_debugging_get_registers);
}

static bool show_value(debug_session *session, char *text, hydra_status *status) {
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

static bool show_messages(debug_session *session, char *text, hydra_status *status) {
    (void)text;
    Hydra__V1__GetMessagesRequest request = HYDRA__V1__GET_MESSAGES_REQUEST__INIT;
    request.job_id = session->job->id;
    Hydra__V1__Messages *messages =
        hydra_v1_debugging_get_messages(session->job->channel, &request, &debug_call, status);
    bool ok = messages != NULL;
    if (ok) {
        print_messages(messages);
    }
    hydra_message_free(messages);
    return ok;
}

/* ---- The session ---- */

static bool set_focus(debug_session *session, char *text, hydra_status *status) {
    rank_set focus;
    bool ok = rank_set_parse(&focus, text, session->rank_count, status);
    if (ok) {
        session->focus = focus;
    }
    return ok;
}

static bool quit(debug_session *session, char *text, hydra_status *status) {
    (void)text;
    (void)status;
    session->is_leaving = true;
    return true;
}

static bool detach(debug_session *session, char *text, hydra_status *status) {
    session->ends_job = false;
    return quit(session, text, status);
}

static debug_action show_help;

static const struct debug_command {
    const char *name;
    const char *aliases; /* each between spaces */
    const char *usage;   /* "" if nothing may follow */
    const char *summary;
    debug_action *run;
} debug_commands[] = {
    {"run", " r continue c ", "[&]", "go on until they stop; with &, do not wait", run_ranks},
    {"pause", "", "[&]", "stop them, as Ctrl-C does", pause_ranks},
    {"step", " s ", "[&]", "to the next line, into calls", step_into},
    {"next", " n ", "[&]", "to the next line, over calls", step_over},
    {"finish", "", "[&]", "until the function returns", step_out},
    {"wait", "", "", "wait for them to stop", wait_for_ranks},
    {"break", " b ", "[PLACE [if EXPRESSION]]", "stop at LINE, FILE:LINE or FUNCTION; or list",
     set_breakpoint},
    {"clear", " delete ", "[PLACE]", "remove a breakpoint, or all", clear_breakpoint},
    {"ranks", "", "", "what every rank is doing", show_ranks},
    {"where", " bt backtrace stacks ", "[full]", "merged stacks; full goes inside libraries",
     show_stacks},
    {"frame", " f ", "[N]", "look at this frame, or again at the innermost of yours", choose_frame},
    {"print", " p ", "EXPRESSION", "its value on each rank", show_value},
    {"locals", "", "", "the frame's arguments and variables", show_locals},
    {"registers", "", "", "the frame's registers", show_registers},
    {"list", " l ", "[LINE|FILE:LINE|FILE]", "source", list_source},
    {"sources", "", "", "the program's source files", list_sources},
    {"messages", "", "", "pending and sent messages, waits and deadlocks", show_messages},
    {"focus", "", "[RANKS]", "later commands are for these, as in 0-3,7; or for all", set_focus},
    {"on", "", "RANKS COMMAND", "one command for these ranks", NULL},
    {"detach", "", "", "leave, and let the job stay for --attach", detach},
    {"quit", " q exit ", "", "leave, and end the job if it was started here", quit},
    {"help", " h ? ", "", "this list", show_help},
};

static bool show_help(debug_session *session, char *text, hydra_status *status) {
    (void)session;
    (void)text;
    (void)status;
    table table = {.column_count = 2};
    for (size_t i = 0; i < COUNT_OF(debug_commands); i++) {
        table_add(&table, "%s %s", debug_commands[i].name, debug_commands[i].usage);
        table_add(&table, "%s", debug_commands[i].summary);
    }
    table_print(&table);
    return true;
}

static const struct debug_command *find_command(const char *word) {
    char *spaced = format_text(" %s ", word);
    const struct debug_command *found = NULL;
    for (size_t i = 0; i < COUNT_OF(debug_commands); i++) {
        if (!strcmp(debug_commands[i].name, word) || strstr(debug_commands[i].aliases, spaced)) {
            found = &debug_commands[i];
        }
    }
    free(spaced);
    return found;
}

static bool run_command(debug_session *session, const char *word, char *text,
                        hydra_status *status) {
    const struct debug_command *command = find_command(word);
    if (!strcmp(word, "info") && find_command(text)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "here it is just \"%s\"", text);
    }
    if (!strcmp(word, "up") || !strcmp(word, "down")) {
        return refuse(status, "choose a frame by its number, as in \"frame 1\"");
    }
    if (!command || !command->run) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "\"%s\" is not a command here: see \"help\"", word);
    }
    if (text[0] && !command->usage[0]) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "nothing may follow \"%s\"", word);
    }
    return command->run(session, text, status);
}

static bool run_on(debug_session *session, char *text, hydra_status *status) {
    rank_set focus = session->focus;
    char *ranks = take_word(&text);
    const char *word = take_word(&text);
    bool ok = word[0]
                  ? set_focus(session, ranks, status) && run_command(session, word, text, status)
                  : refuse(status, "give ranks and a command, as in \"on 0-3 next\"");
    session->focus = focus;
    return ok;
}

bool debug_run_line(debug_session *session, char *line) {
    for (size_t length = strlen(line); length > 0 && strchr(BLANKS, line[length - 1]);) {
        line[--length] = '\0';
    }
    const char *word = take_word(&line);
    if (!word[0] || word[0] == '#') {
        return true;
    }
    const struct debug_command *command = find_command(word);
    bool is_step = command && (command->run == step_into || command->run == step_over);
    session->last_step = is_step ? command->name : NULL;
    hydra_status status = {0};
    bool ok = !strcmp(word, "on") ? run_on(session, line, &status)
                                  : run_command(session, word, line, &status);
    fflush(stdout);
    if (!ok && status.message[0]) {
        report_failure("%s", status.message);
    }
    return ok;
}
