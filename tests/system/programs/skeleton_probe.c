/*
 * A run that tests steer. Each line of standard input is an item, and each result is printed as
 * "INDEX TEXT". A line of only "wait" waits for the results so far, and then prints "waited";
 * "poll" prints how many are left after a moment; "cancel" cancels the run. The result of "again"
 * puts one more item.
 *
 *   skeleton_probe client [OPTION[=VALUE]]... -- COMMAND...
 *   skeleton_probe worker STAGES [reduce]
 *
 * A worker's stage adds its number to the item's text, and the first one obeys the text too:
 *
 *   hold DIR   makes the file DIR/NODE-PID, and waits for DIR/open
 *   rank DIR   the same, and then replies with "RANK of SIZE"
 *   once DIR   the same as hold for the first worker that gets it, and nothing for any other
 *   grow N     replies with N bytes
 *   crash, fail, silent
 */
#include <fcntl.h>
#include <hydra/run.h>
#include <hydra/worker.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define POLL_US 5000
#define LONGEST_PRINTED_RESULT (1024 * 1024)

static void *must(void *allocated) {
    if (!allocated) {
        abort();
    }
    return allocated;
}

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* ---- The worker ---- */

static FILE *subtotal;
static char *subtotal_text;
static size_t subtotal_bytes;

static void hold(const char *directory) {
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s/%s-%d", directory, getenv("HYDRA_NODE"), getpid());
    close(open(file, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR));
    snprintf(file, sizeof file, "%s/open", directory);
    while (access(file, F_OK) != 0) {
        usleep(POLL_US);
    }
}

static bool is_first(const char *directory) {
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s.taken", directory);
    return mkdir(file, S_IRWXU) == 0;
}

/* Returns whether that has dealt with the item. */
static bool obey(hydra_item *item, const char *text) {
    if (after(text, "hold ")) {
        hold(after(text, "hold "));
    } else if (after(text, "once ")) {
        if (is_first(after(text, "once "))) {
            hold(after(text, "once "));
        }
    } else if (after(text, "rank ")) {
        hold(after(text, "rank "));
        char place[PATH_MAX];
        int length = snprintf(place, sizeof place, "%" PRId64 " of %" PRId64, hydra_item_rank(item),
                              hydra_item_group_size(item));
        hydra_item_reply_bytes(item, place, (size_t)length);
        return true;
    } else if (after(text, "grow ")) {
        size_t size_bytes = strtoul(after(text, "grow "), NULL, 10);
        char *data = must(calloc(1, size_bytes));
        hydra_item_reply_bytes(item, data, size_bytes);
        free(data);
        return true;
    } else if (!strcmp(text, "crash")) {
        fputs("earlier words\nlast \033[1mwords\n", stderr);
        raise(SIGKILL);
    } else if (!strcmp(text, "fail")) {
        hydra_item_fail(item, HYDRA_OUT_OF_RANGE, "no good at %" PRId64, hydra_item_index(item));
        return true;
    }
    return !strcmp(text, "silent");
}

static void pass(hydra_item *item, const hydra_raw_message *input, int stage) {
    char *text = must(strndup((const char *)input->data, input->size_bytes));
    if (stage > 1 || !obey(item, text)) {
        char *result;
        int length = asprintf(&result, "%s/%d", text, stage);
        if (length < 0) {
            abort();
        }
        if (subtotal) {
            fprintf(subtotal, "%s;", result);
        } else {
            hydra_item_reply_bytes(item, result, (size_t)length);
        }
        free(result);
    }
    free(text);
}

static void first_stage(hydra_item *item, const void *input, void *context) {
    (void)context;
    pass(item, input, 1);
}

static void second_stage(hydra_item *item, const void *input, void *context) {
    (void)context;
    pass(item, input, 2);
}

static void third_stage(hydra_item *item, const void *input, void *context) {
    (void)context;
    pass(item, input, 3);
}

static void send_subtotal(hydra_item *item, void *context) {
    (void)context;
    fflush(subtotal);
    hydra_item_reply_bytes(item, subtotal_text, subtotal_bytes);
    rewind(subtotal);
}

static bool work(char **words, hydra_status *status) {
    hydra_stage stages[] = {
        {.handle = first_stage}, {.handle = second_stage}, {.handle = third_stage}};
    if (words[1]) {
        subtotal = must(open_memstream(&subtotal_text, &subtotal_bytes));
        stages[0].subtotal = send_subtotal;
    }
    return hydra_work(stages, strtoul(words[0], NULL, 10), NULL, status);
}

/* ---- The client ---- */

static void print_result(const void *result, int64_t index, void *context) {
    hydra_run **run = context;
    const hydra_raw_message *text = result;
    if (text->size_bytes == strlen("again/1") && !memcmp(text->data, "again/1", text->size_bytes)) {
        hydra_run_put_bytes(*run, "more", strlen("more"));
    }
    if (text->size_bytes > LONGEST_PRINTED_RESULT) {
        printf("%" PRId64 " %zu bytes\n", index, text->size_bytes);
    } else {
        printf("%" PRId64 " %.*s\n", index, (int)text->size_bytes, (const char *)text->data);
    }
}

static void print_failure(const hydra_status *status, int64_t index, void *context) {
    (void)context;
    printf("%" PRId64 " %s\n", index, hydra_code_name(status->code));
}

static void print_log(hydra_log_level level, const char *message, void *context) {
    (void)level;
    (void)context;
    fprintf(stderr, "log: %s\n", message);
}

static void set_option(hydra_run_options *options, const char *word) {
    static const char *inputs[2];
    static const char *environment[2];
    static Hydra__V1__Requirements requirements = HYDRA__V1__REQUIREMENTS__INIT;
    const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : "";
    if (!strcmp(word, "keep_order")) {
        options->keep_order = true;
    } else if (!strcmp(word, "local_fallback")) {
        options->local_fallback = true;
    } else if (!strcmp(word, "failure")) {
        options->failure = print_failure;
    } else if (after(word, "unit=")) {
        options->unit = value;
    } else if (after(word, "project=")) {
        options->project = value;
    } else if (after(word, "input=")) {
        inputs[0] = value;
        options->inputs = inputs;
    } else if (after(word, "environment=")) {
        environment[0] = value;
        options->environment = environment;
    } else if (after(word, "cpus=")) {
        requirements.cpus = (int32_t)strtol(value, NULL, 10);
        options->requirements = &requirements;
    } else if (after(word, "nodes=")) {
        requirements.nodes = (char *)value;
        options->requirements = &requirements;
    } else if (after(word, "overdue_ms=")) {
        options->overdue_ms = strtoll(value, NULL, 10);
    } else if (after(word, "max_workers=")) {
        options->max_workers = strtoll(value, NULL, 10);
    } else if (after(word, "max_queued_bytes=")) {
        options->max_queued_bytes = strtoll(value, NULL, 10);
    } else if (after(word, "client_timeout_ms=")) {
        options->client_timeout_ms = strtoll(value, NULL, 10);
    } else {
        abort();
    }
}

static bool put_line(hydra_run *run, const char *line, size_t length) {
    if (!strcmp(line, "wait\n")) {
        return hydra_run_wait(run, HYDRA_UNLIMITED) == 0 && puts("waited") >= 0 && !fflush(stdout);
    }
    if (!strcmp(line, "poll\n")) {
        return printf("%" PRId64 " left\n", hydra_run_wait(run, 1)) > 0 && !fflush(stdout);
    }
    if (!strcmp(line, "cancel\n")) {
        hydra_run_cancel(run);
    }
    return hydra_run_put_bytes(run, line, length - 1);
}

static bool lead(char **words, hydra_status *status) {
    hydra_run *run = NULL;
    hydra_run_options options = {.result = print_result, .log = print_log, .context = &run};
    for (; strcmp(*words, "--") != 0; words++) {
        set_option(&options, *words);
    }
    options.command = (const char *const *)words + 1;
    run = hydra_run_start(&options, status);
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length;
         (length = getline(&line, &capacity, stdin)) > 0 && put_line(run, line, (size_t)length);) {
    }
    free(line);
    return hydra_run_finish(run, status);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        return 2;
    }
    hydra_status status;
    if (strcmp(argv[1], "worker") ? lead(argv + 2, &status) : work(argv + 2, &status)) {
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "%s: %s\n", hydra_code_name(status.code), status.message);
    return EXIT_FAILURE;
}
