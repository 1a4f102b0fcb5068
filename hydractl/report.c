/* Messages for people. */
#include "hydractl/report.h"

#include <string.h>

#include "cluster/program/memory.h"

#define MESSAGE_SIZE 4096
#define DELETE 0x7f

/* U+0080 to U+009F, which some terminals obey. */
static bool starts_c1_control(const unsigned char *text) {
    return text[0] == 0xc2 && text[1] >= 0x80 && text[1] <= 0x9f;
}

void print_text(FILE *stream, const char *text) {
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        if (starts_c1_control(next)) {
            fprintf(stream, "\\x%02x\\x%02x", next[0], next[1]);
            next++;
        } else if (*next < ' ' || *next == DELETE) {
            fprintf(stream, "\\x%02x", *next);
        } else {
            fputc(*next, stream);
        }
    }
}

void print_lines(const char *text) {
    while (*text) {
        size_t length = strcspn(text, "\n");
        char *line = copy_bytes(text, length);
        print_text(stdout, line);
        putchar('\n');
        free(line);
        text += length + (text[length] != '\0');
    }
}

void report_note_list(const char *format, va_list arguments) {
    char message[MESSAGE_SIZE];
    vsnprintf(message, sizeof message, format, arguments);
    fflush(stdout);
    flockfile(stderr);
    fputs("hydractl: ", stderr);
    print_text(stderr, message);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void report_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_note_list(format, arguments);
    va_end(arguments);
}

exit_status report_failure(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_note_list(format, arguments);
    va_end(arguments);
    return EXIT_FAILED;
}

exit_status report_status(const hydra_status *status) {
    return report_failure("%s", status->message);
}

exit_status report_usage(const invocation *invocation, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_note_list(format, arguments);
    va_end(arguments);
    const command *command = invocation->command;
    if (command) {
        fprintf(stderr, "Usage: hydractl %s %s\nSee \"hydractl %s --help\".\n", command->name,
                command->usage, command->name);
    } else {
        fputs("See \"hydractl --help\" for the commands.\n", stderr);
    }
    return EXIT_USAGE;
}
