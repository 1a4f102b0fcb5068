/* The launcher's loop: the daemon's messages, and signals. */
#include "node/ranks/launcher/launcher.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "node/ranks/launcher/private.h"
#include "node/sandbox/memory_files.h"

#define LAUNCHER_NAME "hydra-launcher"

/* The build makes these out of progress/library.c. */
extern const unsigned char progress_library_program[];
extern const size_t progress_library_program_bytes;

static void on_heard(const void *heard, void *context) {
    launcher *launcher = context;
    const Hydra__Node__ToLauncher *message = heard;
    if (message->muster) {
        ranks_muster(launcher, message->muster);
    } else if (message->seat) {
        ranks_seat_next(launcher, message->seat);
    } else if (message->question) {
        answer_question(launcher, message->question);
    } else if (message->fence) {
        pmi_pass_fence(launcher->pmi, message->fence);
    } else if (message->ends) {
        ranks_end(launcher);
    }
}

static void on_closed(bool is_garbled, void *launcher) {
    (void)is_garbled;
    ranks_end(launcher);
}

static void on_signal(evutil_socket_t signal, short events, void *launcher) {
    (void)events;
    if (signal == SIGCHLD) {
        ranks_reap(launcher);
    } else {
        ranks_end(launcher);
    }
}

/* No child must inherit it. Returns -1 on failure. */
static int take_socket(void) {
    int socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    bool ok = socket >= 0 && nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0;
    if (nothing >= 0) {
        close(nothing);
    }
    return ok ? socket : -1;
}

static void run_loop(launcher *launcher) {
    static const int signals[] = {SIGCHLD, SIGTERM};
    struct event *events[COUNT_OF(signals)];
    sigset_t wanted;
    sigemptyset(&wanted);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        events[i] = must(evsignal_new(launcher->base, signals[i], on_signal, launcher));
        event_add(events[i], NULL);
        sigaddset(&wanted, signals[i]);
    }
    sigprocmask(SIG_UNBLOCK, &wanted, NULL);
    event_base_dispatch(launcher->base);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        event_free(events[i]);
    }
}

bool run_launcher(char **arguments, hydra_status *verdict) {
    (void)arguments;
    static launcher launcher;
    prctl(PR_SET_NAME, LAUNCHER_NAME);
    launcher.descriptor_limit = daemon_raise_descriptor_limit();
    int socket = take_socket();
    if (socket < 0 || !line_receive_pipes(socket, launcher.pipes, &launcher.pipe_count)) {
        return hy_file_error(verdict, "receive", "the ranks' pipes");
    }
    launcher.progress_library =
        program_file_create(progress_library_program, progress_library_program_bytes);
    if (launcher.progress_library < 0) {
        return hy_file_error(verdict, "create", "the ranks' library");
    }
    launcher.base = must(event_base_new());
    line_options options = {&hydra__node__to_launcher__descriptor, on_heard, on_closed, &launcher};
    launcher.line = line_create(launcher.base, socket, &options);
    run_loop(&launcher);
    ranks_free(&launcher);
    line_flush(launcher.line);
    line_destroy(launcher.line);
    event_base_free(launcher.base);
    return true;
}
