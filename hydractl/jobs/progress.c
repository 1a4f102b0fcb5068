/* A job's progress bar, and the estimate of the time that it has left. */
#include "hydractl/jobs/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cluster/program/clock.h"
#include "hydractl/duration.h"
#include "hydractl/report.h"

#define DEFAULT_COLUMNS 80
#define FILLED "########################"
#define TRACK_COLUMNS ((int)sizeof FILLED - 1)
#define WORDS_SIZE 160
#define GREEN "\033[32m"
#define RED "\033[31m"
#define PLAIN "\033[0m"

/* Tasks finish in waves, so a rate means little until each CPU has run a few. */
#define WAVES_FOR_RATE 3

int64_t progress_estimate(pace *pace, const Hydra__V1__Job *job, int64_t now_ms) {
    if (!pace->is_set || job->finished_count < pace->start_count) {
        *pace = (struct pace){job->running_count > 0, now_ms, job->finished_count};
    }
    if (!job->sealed || job->finished_count == 0 || job->notice[0]) {
        return -1;
    }
    double left = (double)(job->task_count - job->finished_count);
    int64_t seen = job->finished_count - pace->start_count;
    if (seen > WAVES_FOR_RATE * job->running_count) {
        return (int64_t)(left * (double)(now_ms - pace->start_ms) / (double)seen);
    }
    double task_ms = (double)job->total_wall_ms / (double)job->finished_count;
    return job->running_count > 0 ? (int64_t)(left * task_ms / (double)job->running_count) : -1;
}

bool progress_find_style(bar_style *style) {
    struct winsize size;
    const char *terminal = getenv("TERM");
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || (terminal && !strcmp(terminal, "dumb")) ||
        (foreground > 0 && foreground != getpgrp())) {
        return false;
    }
    const char *no_colour = getenv("NO_COLOR");
    *style = (bar_style){size.ws_col ? size.ws_col : DEFAULT_COLUMNS, !no_colour || !no_colour[0]};
    return true;
}

static void format_words(const Hydra__V1__Job *job, int64_t left_ms, char words[WORDS_SIZE]) {
    int length =
        snprintf(words, WORDS_SIZE, "%" PRId64 "/%" PRId64 "%s, %" PRId64 " running",
                 job->finished_count, job->task_count, job->sealed ? "" : "+", job->running_count);
    if (job->failed_count > 0) {
        length += snprintf(words + length, WORDS_SIZE - (size_t)length, ", %" PRId64 " failed",
                           job->failed_count);
    }
    if (left_ms >= 0) {
        snprintf(words + length, WORDS_SIZE - (size_t)length, ", about %s left",
                 duration_roughly(left_ms > MS_PER_SECOND ? left_ms : MS_PER_SECOND).text);
    }
}

void progress_format(const Hydra__V1__Job *job, int64_t left_ms, bar_style style,
                     char bar[CONSOLE_BAR_SIZE]) {
    char words[WORDS_SIZE];
    format_words(job, left_ms, words);
    if (TRACK_COLUMNS + strlen("[] ") + strlen(words) >= style.columns) {
        snprintf(bar, CONSOLE_BAR_SIZE, "%.*s", (int)style.columns - 1, words);
        return;
    }
    int filled = job->task_count ? (int)(TRACK_COLUMNS * job->finished_count / job->task_count) : 0;
    const char *colour = job->failed_count > 0 ? RED : GREEN;
    snprintf(bar, CONSOLE_BAR_SIZE, "[%s%.*s%s%*s] %s", style.has_colour ? colour : "", filled,
             FILLED, style.has_colour ? PLAIN : "", TRACK_COLUMNS - filled, "", words);
}
