/* Asking for passwords. */
#include "hydractl/people/password.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/secret.h"
#include "hydractl/terminal.h"

/* More than the manager takes, so that it is the one to say so. */
#define LINE_SIZE 4096

char *password_read(const char *prompt, hydra_status *status) {
    bool is_terminal = isatty(STDIN_FILENO);
    if (is_terminal) {
        terminal_take(TERMINAL_SECRET);
        fprintf(stderr, "%s: ", prompt);
        fflush(stderr);
    }
    char *line = allocate(LINE_SIZE, 1);
    bool has_line = fgets(line, LINE_SIZE, stdin) != NULL;
    if (is_terminal) {
        terminal_give_back();
        fputc('\n', stderr);
    }
    line[has_line ? strcspn(line, "\r\n") : 0] = '\0';
    if (!line[0]) {
        free(line);
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                         "no password was given: type it, or send it on standard input");
        return NULL;
    }
    return line;
}

char *password_read_new(hydra_status *status) {
    char *password = password_read("New password", status);
    if (!password || !isatty(STDIN_FILENO)) {
        return password;
    }
    char *again = password_read("New password again", status);
    if (!again || strcmp(password, again)) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the two differ, so nothing was changed");
        hy_secret_free(password);
        password = NULL;
    }
    hy_secret_free(again);
    return password;
}
