/* Inquiries. Their streams are files in memory, so a timer is all that has to watch one. */
#include "node/inquiry.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/program/clock.h"
#include "cluster/program/daemon.h"
#include "cluster/program/memory.h"
#include "cluster/program/text.h"

#define LOOK_INTERVAL_MS 10
#define EXIT_NOT_RUN 127
#define QUOTE_SIZE 400

struct inquiry {
    pid_t child; /* it leads a process group */
    int start_error;
    int output;
    int errors;
    int64_t timeout_ms;
    const char *timeout_hint;
    int64_t deadline_ms;
    struct event *timer;
    int reap_failures;
    inquiry_callback *done; /* NULL once it has run */
    void *context;
};

/* The daemon has threads, so only calls that are safe in a signal handler are safe here. */
static _Noreturn void become(const inquiry *inquiry, const char *const *arguments, pid_t daemon) {
    int nothing = open("/dev/null", O_RDONLY);
    if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == daemon &&
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
        dup2(inquiry->output, STDOUT_FILENO) >= 0 && dup2(inquiry->errors, STDERR_FILENO) >= 0) {
        closefrom(STDERR_FILENO + 1);
        execv(arguments[0], (char *const *)arguments);
    }
    _exit(EXIT_NOT_RUN);
}

static size_t size_of(int file) {
    struct stat facts;
    return fstat(file, &facts) == 0 ? (size_t)facts.st_size : 0;
}

static ProtobufCBinaryData read_all(int file) {
    size_t size = size_of(file);
    size = size < INQUIRY_MAX_OUTPUT_BYTES ? size : INQUIRY_MAX_OUTPUT_BYTES;
    uint8_t *data = allocate(size + 1, 1);
    ssize_t read_size = pread(file, data, size, 0);
    return (ProtobufCBinaryData){read_size > 0 ? (size_t)read_size : 0, data};
}

/* With the first line that it printed. nvidia-smi complains on its standard output. */
static char *describe_exit(const inquiry *inquiry, int code) {
    int file = size_of(inquiry->errors) > 0 ? inquiry->errors : inquiry->output;
    char *printed = (char *)read_all(file).data;
    char quote[QUOTE_SIZE];
    escape_bytes(printed, strcspn(printed, "\n"), quote, sizeof quote);
    free(printed);
    return format_text("exited with status %d%s%s", code, quote[0] ? ": " : "", quote);
}

/* Returns false while it may go on. Otherwise `*failure` is NULL, or text for free(). */
static bool has_finished(inquiry *inquiry, char **failure) {
    siginfo_t end = {0};
    if (inquiry->start_error) {
        *failure = format_text("could not start: %s", strerror(inquiry->start_error));
    } else if (waitid(P_PID, (id_t)inquiry->child, &end, WEXITED | WNOHANG | WNOWAIT) != 0) {
        inquiry->child = 0; /* it was reaped with a dead supervisor's orphans */
        *failure = copy_text("was killed");
    } else if (size_of(inquiry->output) + size_of(inquiry->errors) > INQUIRY_MAX_OUTPUT_BYTES) {
        *failure = copy_text("printed more than 1 MiB");
    } else if (end.si_pid != 0 && end.si_code != CLD_EXITED) {
        *failure = format_text("crashed (%s)", strsignal(end.si_status));
    } else if (end.si_pid != 0) {
        *failure = end.si_status == 0 ? NULL : describe_exit(inquiry, end.si_status);
    } else if (monotonic_ms() > inquiry->deadline_ms) {
        *failure = format_text("did not answer within %g s%s",
                               (double)inquiry->timeout_ms / MS_PER_SECOND, inquiry->timeout_hint);
    } else {
        return false;
    }
    return true;
}

static void end_process(inquiry *inquiry) {
    if (inquiry->child > 0) {
        kill(-inquiry->child, SIGKILL);
    }
    close(inquiry->output);
    close(inquiry->errors);
    inquiry->done = NULL;
}

/* The daemon is a subreaper, so the group's orphans are its own to reap. */
static void reap(inquiry *inquiry) {
    pid_t reaped = -1;
    while (inquiry->child > 0 && (reaped = waitpid(-inquiry->child, NULL, WNOHANG)) > 0) {
    }
    if (reaped == 0) {
        timer_start(inquiry->timer, backoff_ms(&inquiry->reap_failures));
    }
}

static void finish(inquiry *inquiry, const char *failure) {
    ProtobufCBinaryData output = read_all(failure ? -1 : inquiry->output);
    inquiry_callback *done = inquiry->done;
    end_process(inquiry);
    done(output, failure, inquiry->context);
    free(output.data);
}

static void on_timer(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    inquiry *inquiry = context;
    char *failure = NULL;
    if (inquiry->done && !has_finished(inquiry, &failure)) {
        timer_start(inquiry->timer, LOOK_INTERVAL_MS);
        return;
    }
    if (inquiry->done) {
        finish(inquiry, failure);
        free(failure);
    }
    reap(inquiry);
}

inquiry *inquiry_start(struct event_base *base, const inquiry_order *order) {
    inquiry *inquiry = allocate(1, sizeof *inquiry);
    *inquiry = (struct inquiry){
        .output = memfd_create("output", MFD_CLOEXEC),
        .errors = memfd_create("errors", MFD_CLOEXEC),
        .timeout_ms = order->timeout_ms,
        .timeout_hint = order->timeout_hint ? order->timeout_hint : "",
        .deadline_ms = monotonic_ms() + order->timeout_ms,
        .timer = must(evtimer_new(base, on_timer, inquiry)),
        .done = order->done,
        .context = order->context,
    };
    pid_t daemon = getpid();
    inquiry->child = inquiry->output >= 0 && inquiry->errors >= 0 ? fork() : -1;
    if (inquiry->child == 0) {
        become(inquiry, order->arguments, daemon);
    } else if (inquiry->child > 0) {
        setpgid(inquiry->child, 0); /* as the child does, so that neither has to be first */
    } else {
        inquiry->start_error = errno;
    }
    timer_start(inquiry->timer, LOOK_INTERVAL_MS);
    return inquiry;
}

void inquiry_destroy(inquiry *inquiry) {
    if (!inquiry) {
        return;
    }
    if (inquiry->done) {
        end_process(inquiry);
    }
    event_free(inquiry->timer);
    free(inquiry);
}
