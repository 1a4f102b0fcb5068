/* Standard output and error while a job is followed. */
#include "hydractl/jobs/console.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/process.h"
#include "hydractl/report.h"

#define GATHER_NS 20000000L
#define NS_PER_SECOND 1000000000L
#define NOTE_SIZE 2048
#define ERASE_LINE "\r\033[K"

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t painter;
    hydra_canceller *stopper;
    bool is_closing;
    bool is_stale; /* the painter has work to do */

    uint8_t output[OUTPUT_CHUNK_BYTES];
    size_t output_bytes;
    int write_error;

    bool output_is_terminal;
    bool is_mid_line; /* a task's unfinished line is on the terminal */
    char bar[CONSOLE_BAR_SIZE];
    atomic_bool bar_is_drawn;
    atomic_bool bar_is_abandoned;
} console = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static void erase_bar(void) {
    if (atomic_exchange(&console.bar_is_drawn, false)) {
        hy_write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
    }
}

void console_abandon_bar(void) {
    console.bar_is_abandoned = true;
    erase_bar();
}

/* ---- With the lock held ---- */

static void flush_output(void) {
    if (console.output_bytes == 0) {
        return;
    }
    if (console.output_is_terminal) {
        erase_bar();
        console.is_mid_line = console.output[console.output_bytes - 1] != '\n';
    }
    if (!console.write_error &&
        !hy_write_all(STDOUT_FILENO, console.output, console.output_bytes)) {
        console.write_error = errno;
        hydra_canceller_cancel(console.stopper);
    }
    console.output_bytes = 0;
}

static void draw_bar(void) {
    if (console.bar[0] && !console.is_mid_line && !console.bar_is_abandoned) {
        console.bar_is_drawn = true;
        dprintf(STDERR_FILENO, "\r%s\033[K", console.bar);
    }
}

static void paint_soon(void) {
    if (!console.is_stale) {
        console.is_stale = true;
        pthread_cond_signal(&console.changed);
    }
}

static void wait_for_more(void) {
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_nsec += GATHER_NS;
    end.tv_sec += end.tv_nsec / NS_PER_SECOND;
    end.tv_nsec %= NS_PER_SECOND;
    while (!console.is_closing &&
           pthread_cond_clockwait(&console.changed, &console.lock, CLOCK_MONOTONIC, &end) == 0) {
    }
}

/* ---- Taking the lock ---- */

static void *paint(void *unused) {
    pthread_mutex_lock(&console.lock);
    while (!console.is_closing) {
        if (console.is_stale) {
            console.is_stale = false;
            flush_output();
            draw_bar();
            wait_for_more();
        } else {
            pthread_cond_wait(&console.changed, &console.lock);
        }
    }
    flush_output();
    erase_bar();
    pthread_mutex_unlock(&console.lock);
    return unused;
}

bool console_open(hydra_canceller *stopper, hydra_status *status) {
    console.stopper = stopper;
    console.output_is_terminal = isatty(STDOUT_FILENO);
    int error = pthread_create(&console.painter, NULL, paint, NULL);
    return error == 0 || hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                          "cannot start a thread: %s", strerror(error));
}

int console_close(void) {
    pthread_mutex_lock(&console.lock);
    console.is_closing = true;
    pthread_cond_signal(&console.changed);
    pthread_mutex_unlock(&console.lock);
    pthread_join(console.painter, NULL);
    return console.write_error;
}

void console_write_output(ProtobufCBinaryData data) {
    pthread_mutex_lock(&console.lock);
    for (size_t done = 0; done < data.len;) {
        size_t room = sizeof console.output - console.output_bytes;
        size_t size = data.len - done < room ? data.len - done : room;
        memcpy(console.output + console.output_bytes, data.data + done, size);
        console.output_bytes += size;
        done += size;
        if (size == room) {
            flush_output();
        }
        paint_soon();
    }
    pthread_mutex_unlock(&console.lock);
}

void console_write_errors(ProtobufCBinaryData data) {
    if (data.len == 0) {
        return;
    }
    pthread_mutex_lock(&console.lock);
    flush_output();
    erase_bar();
    hy_write_all(STDERR_FILENO, data.data, data.len);
    console.is_mid_line = data.data[data.len - 1] != '\n';
    paint_soon();
    pthread_mutex_unlock(&console.lock);
}

void console_note(const char *format, ...) {
    char note[NOTE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&console.lock);
    flush_output();
    erase_bar();
    if (console.is_mid_line) {
        fputc('\n', stderr);
        console.is_mid_line = false;
    }
    report_note("%s", note);
    paint_soon();
    pthread_mutex_unlock(&console.lock);
}

void console_set_bar(const char *text) {
    pthread_mutex_lock(&console.lock);
    snprintf(console.bar, sizeof console.bar, "%s", text);
    paint_soon();
    pthread_mutex_unlock(&console.lock);
}
