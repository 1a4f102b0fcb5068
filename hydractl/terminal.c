/* Taking over the user's terminal. */
#include "hydractl/terminal.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"

#define USUAL_ROWS 24
#define USUAL_COLUMNS 80

/* The alternate screen, with no cursor and no wrapping. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"

static struct termios saved_modes;
static volatile sig_atomic_t has_changed_modes;
static volatile sig_atomic_t has_changed_screen;

/* It runs in signal handlers too. */
void terminal_give_back(void) {
    if (has_changed_modes) {
        tcsetattr(STDIN_FILENO, TCSANOW, &saved_modes);
        has_changed_modes = false;
    }
    if (has_changed_screen) {
        (void)!write(STDOUT_FILENO, LEAVE_SCREEN, sizeof LEAVE_SCREEN - 1);
        has_changed_screen = false;
    }
}

static void on_fatal_signal(int number) {
    terminal_give_back();
    raise(number);
}

static void guard_every_exit(void) {
    static const int fatal[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,  SIGFPE,
                                SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU};
    static bool is_guarded;
    if (is_guarded) {
        return;
    }
    is_guarded = true;
    atexit(terminal_give_back);
    struct sigaction guard = {.sa_handler = on_fatal_signal, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        struct sigaction old;
        if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL) {
            sigaction(fatal[i], &guard, NULL);
        }
    }
}

void terminal_take(terminal_mode mode) {
    guard_every_exit();
    if (tcgetattr(STDIN_FILENO, &saved_modes) == 0) {
        struct termios modes = saved_modes;
        if (mode == TERMINAL_RAW) {
            cfmakeraw(&modes);
        } else if (mode == TERMINAL_SECRET) {
            modes.c_lflag &= ~(tcflag_t)ECHO;
        } else {
            modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
            modes.c_cc[VMIN] = 1;
            modes.c_cc[VTIME] = 0;
        }
        has_changed_modes = true;
        tcsetattr(STDIN_FILENO, TCSADRAIN, &modes);
    }
    if (mode == TERMINAL_SCREEN) {
        has_changed_screen = true;
        hy_write_all(STDOUT_FILENO, ENTER_SCREEN, strlen(ENTER_SCREEN));
    }
}

terminal_size terminal_measure(void) {
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    return (terminal_size){window.ws_row ? window.ws_row : USUAL_ROWS,
                           window.ws_col ? window.ws_col : USUAL_COLUMNS};
}
