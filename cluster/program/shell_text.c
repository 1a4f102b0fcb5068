/* Following `sh` through quotes, brackets, comments and here-documents. */
#include "cluster/program/shell_text.h"

#include <string.h>

#define BLANKS " \t"
#define OPERATORS "\n;&|("
#define WORD_ENDS BLANKS OPERATORS ")<>"
#define QUOTES "'\"\\"
#define LOOKAHEAD_BYTES 256

shell_context shell_reader_context(const shell_reader *reader) {
    return reader->depth > 0 ? reader->open[reader->depth - 1] : SHELL_COMMANDS;
}

static void enter(shell_reader *reader, shell_context context) {
    if (reader->depth < SHELL_MAX_DEPTH) {
        reader->open[reader->depth++] = context;
    } else {
        reader->is_lost = true;
    }
}

static bool starts_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

/* ---- Here-documents ---- */

/* The word that ends a here-document, still in its quotes. */
typedef struct delimiter {
    const char *text;
    size_t length;
    bool is_quoted;
    bool strips_tabs;
} delimiter;

static delimiter read_delimiter(const char *text) {
    delimiter result = {.strips_tabs = *text == '-'};
    text += result.strips_tabs;
    result.text = text + strspn(text, BLANKS);
    char quote = '\0';
    for (text = result.text; *text && (quote || !strchr(WORD_ENDS, *text)); text++) {
        result.is_quoted |= strchr(QUOTES, *text) != NULL;
        if (*text == quote) {
            quote = '\0';
        } else if (!quote && (*text == '\'' || *text == '"')) {
            quote = *text;
        }
    }
    result.length = (size_t)(text - result.text);
    return result;
}

static bool is_delimiter_line(delimiter delimiter, const char *line) {
    line += delimiter.strips_tabs ? strspn(line, "\t") : 0;
    for (size_t i = 0; i < delimiter.length; i++) {
        if (!strchr(QUOTES, delimiter.text[i]) && delimiter.text[i] != *line++) {
            return false;
        }
    }
    return *line == '\n' || *line == '\0';
}

static void announce_document(shell_reader *reader, const char *text) {
    if (reader->document_count < SHELL_MAX_DOCUMENTS) {
        reader->documents[reader->document_count++] = text;
    } else {
        reader->is_lost = true;
    }
}

/* `text` is a newline in a document. If the next line ends the document, it passes that too. */
static size_t start_document_line(shell_reader *reader, const char *text) {
    if (reader->document_count == 0 ||
        !is_delimiter_line(read_delimiter(reader->documents[0]), text + 1)) {
        return 1;
    }
    reader->depth--;
    reader->document_count--;
    memmove(reader->documents, reader->documents + 1,
            (size_t)reader->document_count * sizeof *reader->documents);
    reader->in_command = false;
    return 1 + strcspn(text + 1, "\n");
}

/* ---- Steps ---- */

/* Returns 0 if `text` does not start with an escape or an expansion. */
static size_t step_into_expansion(shell_reader *reader, const char *text) {
    if ((text[0] == '\\' && text[1]) || starts_with(text, "${")) {
        return 2;
    }
    if (starts_with(text, "$((")) {
        enter(reader, SHELL_ARITHMETIC); /* once for each of its closing brackets */
        enter(reader, SHELL_ARITHMETIC);
        return 3;
    }
    if (starts_with(text, "$(")) {
        enter(reader, SHELL_PARENTHESES);
        return 2;
    }
    if (*text == '`') {
        enter(reader, SHELL_BACKQUOTES);
        return 1;
    }
    return 0;
}

/* As bash decides: "((" is arithmetic, unless its inner bracket closes before the outer one. */
static bool starts_arithmetic_command(const char *text) {
    if (!starts_with(text, "((")) {
        return false;
    }
    int depth = 0;
    for (size_t i = 1; i < LOOKAHEAD_BYTES && text[i] && !strchr(QUOTES, text[i]); i++) {
        depth += (text[i] == '(') - (text[i] == ')');
        if (depth == 0) {
            return text[i + 1] == ')';
        }
    }
    return true; /* the safe guess, since only a number gets into arithmetic */
}

static size_t step_in_commands(shell_reader *reader, const char *text) {
    bool was_in_word = reader->in_word;
    reader->in_word = !strchr(BLANKS OPERATORS, *text);
    if (!strchr(BLANKS, *text)) {
        reader->in_command = reader->in_word;
    }
    if (*text == '#' && !was_in_word) {
        return strcspn(text, "\n");
    }
    if (starts_with(text, "<<<")) {
        return 3;
    }
    if (starts_with(text, "<<")) {
        announce_document(reader, text + 2);
        return 2;
    }
    if (*text == '\n' && reader->document_count > 0) {
        bool is_literal = read_delimiter(reader->documents[0]).is_quoted;
        enter(reader, is_literal ? SHELL_LITERAL_DOCUMENT : SHELL_DOCUMENT);
        return start_document_line(reader, text);
    }
    if (starts_arithmetic_command(text)) {
        enter(reader, SHELL_ARITHMETIC);
        enter(reader, SHELL_ARITHMETIC);
        return 2;
    }
    if (*text == '(') {
        enter(reader, SHELL_PARENTHESES);
    } else if (*text == '\'' || *text == '"') {
        enter(reader, *text == '"' ? SHELL_DOUBLE_QUOTES : SHELL_SINGLE_QUOTES);
    }
    return 1;
}

size_t shell_reader_step(shell_reader *reader, const char *text) {
    static const char closers[SHELL_LITERAL_DOCUMENT + 1] = {
        [SHELL_PARENTHESES] = ')',   [SHELL_BACKQUOTES] = '`', [SHELL_SINGLE_QUOTES] = '\'',
        [SHELL_DOUBLE_QUOTES] = '"', [SHELL_ARITHMETIC] = ')',
    };
    shell_context context = shell_reader_context(reader);
    if (*text == closers[context]) {
        reader->depth--;
        shell_reader_skip_value(reader);
        return 1;
    }
    if (*text == '\n' && (context == SHELL_DOCUMENT || context == SHELL_LITERAL_DOCUMENT)) {
        return start_document_line(reader, text);
    }
    if (context == SHELL_SINGLE_QUOTES || context == SHELL_LITERAL_DOCUMENT) {
        return 1;
    }
    size_t length = step_into_expansion(reader, text);
    if (length > 0) {
        if (!starts_with(text, "\\\n")) {
            shell_reader_skip_value(reader);
        }
        return length;
    }
    if (*text == '\\') {
        reader->in_command = false; /* it ends the script, and would escape what is added */
        return 1;
    }
    if (context == SHELL_ARITHMETIC && *text == '(') {
        enter(reader, SHELL_ARITHMETIC);
    }
    bool is_text =
        context == SHELL_ARITHMETIC || context == SHELL_DOUBLE_QUOTES || context == SHELL_DOCUMENT;
    return is_text ? 1 : step_in_commands(reader, text);
}

void shell_reader_skip_value(shell_reader *reader) {
    reader->in_word = true;
    reader->in_command = true;
}
