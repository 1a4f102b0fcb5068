/* Following `sh` through a script, far enough to know how it will read the next character. */
#ifndef HYDRA_PROGRAM_SHELL_TEXT_H
#define HYDRA_PROGRAM_SHELL_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#define SHELL_MAX_DEPTH 32
#define SHELL_MAX_DOCUMENTS 8

typedef enum shell_context {
    SHELL_COMMANDS,
    SHELL_PARENTHESES,
    SHELL_BACKQUOTES,
    SHELL_SINGLE_QUOTES,
    SHELL_DOUBLE_QUOTES,
    SHELL_ARITHMETIC,
    SHELL_DOCUMENT,         /* the body of <<END */
    SHELL_LITERAL_DOCUMENT, /* the body of <<'END', where nothing is expanded */
} shell_context;

/* Start with it zeroed. It borrows the script. */
typedef struct shell_reader {
    shell_context open[SHELL_MAX_DEPTH];
    int depth;
    const char *documents[SHELL_MAX_DOCUMENTS]; /* what follows each unfinished one's << */
    int document_count;
    bool in_word;
    bool in_command; /* a word added here would be an argument, and not a program */
    bool is_lost;    /* the script went past one of the limits */
} shell_reader;

shell_context shell_reader_context(const shell_reader *reader);

/* Passes over the next piece of `text`, which is not empty, and returns its length. */
size_t shell_reader_step(shell_reader *reader, const char *text);

/* Passes over a value that the caller has put in the script. */
void shell_reader_skip_value(shell_reader *reader);

#endif
