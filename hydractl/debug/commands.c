/* The commands that a user types at the debugger's prompt. */
#include <string.h>

#include "cluster/program/memory.h"
#include "hydractl/debug/actions.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

static char *take_word(char **text) {
    char *word = *text + strspn(*text, BLANKS);
    char *end = word + strcspn(word, BLANKS);
    *text = end + strspn(end, BLANKS);
    *end = '\0';
    return word;
}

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
