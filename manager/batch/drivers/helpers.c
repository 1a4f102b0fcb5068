/* What the drivers share: putting commands together, and taking output apart. */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/text.h"
#include "manager/batch/drivers/private.h"

#define MIB_BYTES (UINT64_C(1) << 20)
#define LARGEST_NUMBER 1000000000
#define DECIMAL 10

static void add_owned_word(batch_command *command, char *word) {
    command->argv = must(realloc(command->argv, (command->argc + 2) * sizeof *command->argv));
    command->argv[command->argc++] = word;
    command->argv[command->argc] = NULL;
}

void command_add_words(batch_command *command, const char *const *words) {
    for (; *words; words++) {
        add_owned_word(command, copy_text(*words));
    }
}

void command_add_format(batch_command *command, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *word = NULL;
    int length = vasprintf(&word, format, arguments);
    va_end(arguments);
    add_owned_word(command, must(length < 0 ? NULL : word));
}

void command_add_extra_arguments(batch_command *command, const batch_request *request) {
    for (size_t i = 0; i < request->extra_argument_count; i++) {
        ADD_WORDS(command, request->extra_arguments[i]);
    }
}

void command_add_script(batch_command *command, const char *script) {
    ADD_WORDS(command, "sh", "-c", script, "hydra");
}

const char *request_option(const batch_request *request, const char *flag) {
    for (size_t i = request->extra_argument_count; i >= 2; i--) {
        if (strcmp(request->extra_arguments[i - 2], flag) == 0) {
            return request->extra_arguments[i - 1];
        }
    }
    return NULL;
}

uint64_t request_memory_mib(const batch_request *request) {
    return request->memory_bytes / MIB_BYTES + (request->memory_bytes % MIB_BYTES != 0);
}

char *take_line(char **text) {
    char *line = strsep(text, "\n");
    if (line) {
        /* A prefix that allocates a terminal ends lines with "\r\n". */
        line[strcspn(line, "\r")] = '\0';
    }
    return line;
}

bool split_fields(char *line, char separator, char **fields, size_t count) {
    for (size_t i = 0; i + 1 < count; i++) {
        fields[i] = line;
        char *end = strchr(line, separator);
        if (!end) {
            return false;
        }
        *end = '\0';
        line = end + 1;
    }
    fields[count - 1] = line;
    return true;
}

char *after_prefix(char *text, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool is_one_of(const char *word, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(word, words[i]) == 0) {
            return true;
        }
    }
    return false;
}

uint64_t leading_number(const char *text) {
    uint64_t number = isdigit((unsigned char)*text) ? strtoull(text, NULL, DECIMAL) : 0;
    return number < LARGEST_NUMBER ? number : LARGEST_NUMBER;
}

/* It goes back to the system on a command line, where it must not look like a flag. */
bool is_job_id(const char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (!isalnum((unsigned char)text[i]) && !strchr("._-@", text[i])) {
            return false;
        }
    }
    return length > 0 && length < BATCH_ID_SIZE && isdigit((unsigned char)text[0]);
}

void jobs_add(batch_jobs *jobs, const char *id, const char *name, batch_state state,
              const char *reason) {
    if (!is_job_id(id, strlen(id))) {
        return;
    }
    jobs->items = grow(jobs->items, jobs->count, sizeof *jobs->items);
    batch_job *job = &jobs->items[jobs->count++];
    job->state = state;
    snprintf(job->id, sizeof job->id, "%s", id);
    escape_text(name, job->name, sizeof job->name);
    escape_text(reason, job->reason, sizeof job->reason);
}

uint64_t usable_cpus(const batch_request *request, uint64_t total, uint64_t used) {
    return total >= used + request->cpus ? total - used : 0;
}
