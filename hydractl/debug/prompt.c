/* Reading the debugger's commands, and telling of stops while none comes. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "hydractl/debug/session.h"
#include "hydractl/report.h"

#define LINE_SIZE 4096
#define IDLE_LOOK_MS 400

typedef struct prompt {
    debug_session *session;
    bool is_typed;
    bool has_failed;
    char line[LINE_SIZE];
    size_t length; /* it may pass the line's size */
} prompt;

static void show_prompt(const prompt *prompt) {
    if (prompt->is_typed && !prompt->session->is_leaving) {
        char *focus = rank_set_format(&prompt->session->focus);
        fprintf(stderr, "(%s %s) ", rank_noun(focus), focus);
        fflush(stderr);
        free(focus);
    }
}

static void end_line(prompt *prompt) {
    if (prompt->length >= LINE_SIZE) {
        report_failure("a command may have %d bytes", LINE_SIZE - 1);
        prompt->has_failed = true;
    } else {
        prompt->line[prompt->length] = '\0';
        if (prompt->is_typed && prompt->length == 0 && prompt->session->last_step) {
            snprintf(prompt->line, sizeof prompt->line, "%s", prompt->session->last_step);
        }
        prompt->has_failed |= !debug_run_line(prompt->session, prompt->line);
    }
    prompt->length = 0;
    show_prompt(prompt);
}

static void read_input(prompt *prompt) {
    char input[LINE_SIZE];
    ssize_t size = read(STDIN_FILENO, input, sizeof input);
    for (ssize_t i = 0; i < size && !prompt->session->is_leaving; i++) {
        if (input[i] == '\n') {
            end_line(prompt);
        } else if (prompt->length++ < LINE_SIZE) {
            prompt->line[prompt->length - 1] = input[i];
        }
    }
    if (size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN)) {
        if (prompt->length > 0) {
            end_line(prompt);
        }
        prompt->session->is_leaving = true;
        fputs(prompt->is_typed ? "\n" : "", stderr);
    }
}

static void look_while_idle(prompt *prompt) {
    hydra_status ignored;
    if (watching_look(prompt->session, &ignored) && watching_has_news(prompt->session)) {
        fputs(prompt->is_typed ? "\n" : "", stderr);
        watching_tell_news(prompt->session);
        show_prompt(prompt);
    }
}

bool prompt_run(debug_session *session) {
    prompt prompt = {.session = session, .is_typed = isatty(STDIN_FILENO)};
    show_prompt(&prompt);
    while (!session->is_leaving) {
        struct pollfd sources[] = {{session->signals, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
        poll(sources, COUNT_OF(sources), IDLE_LOOK_MS);
        if (watching_take_signals(session)) {
            session->is_leaving |= !prompt.is_typed;
            fputs(prompt.is_typed ? "\n\"quit\" or Ctrl-D leaves\n" : "", stderr);
            show_prompt(&prompt);
        } else if (sources[1].revents) {
            read_input(&prompt);
        } else {
            look_while_idle(&prompt);
        }
    }
    return prompt.is_typed || !prompt.has_failed;
}
