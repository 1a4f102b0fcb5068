/* Splitting one row of a parameter table. A quote is special only where it starts a field. */
#include "hydractl/jobs/table_row.h"

#include <string.h>

#include "cluster/program/memory.h"

typedef struct scanner {
    row_syntax syntax;
    const char *next;
    const char *end;
} scanner;

static bool at_separator(const scanner *scanner) {
    const char *separator = scanner->syntax.separator;
    return scanner->next < scanner->end && *scanner->next == *separator &&
           (size_t)(scanner->end - scanner->next) >= strlen(separator) &&
           !memcmp(scanner->next, separator, strlen(separator));
}

static bool at_field_end(const scanner *scanner) {
    return scanner->next == scanner->end || *scanner->next == scanner->syntax.terminator ||
           at_separator(scanner);
}

static bool is_blank(char letter) {
    return letter == ' ' || letter == '\t';
}

static void pass_blanks(scanner *scanner) {
    while (!at_field_end(scanner) && is_blank(*scanner->next)) {
        scanner->next++;
    }
}

static void pass_to_field_end(scanner *scanner) {
    while (!at_field_end(scanner)) {
        scanner->next++;
    }
}

static bool pass_separator(scanner *scanner) {
    bool is_there = at_separator(scanner);
    scanner->next += is_there ? strlen(scanner->syntax.separator) : 0;
    return is_there;
}

static bool at_quote(const scanner *scanner) {
    return scanner->next < scanner->end && *scanner->next == '"';
}

/* Returns whether the quotes were closed. A doubled one reads as a close and a new start. */
static bool pass_quotes(scanner *scanner) {
    while (at_quote(scanner)) {
        const char *close =
            memchr(scanner->next + 1, '"', (size_t)(scanner->end - scanner->next - 1));
        scanner->next = close ? close + 1 : scanner->end;
        if (!close) {
            return false;
        }
    }
    return true;
}

size_t table_row_measure(row_syntax syntax, ProtobufCBinaryData text) {
    const char *start = (const char *)text.data;
    scanner scanner = {syntax, start, start + text.len};
    do {
        pass_blanks(&scanner);
        pass_quotes(&scanner);
        pass_to_field_end(&scanner);
    } while (pass_separator(&scanner));
    return (size_t)(scanner.next - start);
}

static char *refuse(const char *cause, hydra_status *status) {
    hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s", cause);
    return NULL;
}

static char *take_quoted_field(scanner *scanner, hydra_status *status) {
    const char *inside = scanner->next + 1;
    if (!pass_quotes(scanner)) {
        return refuse("a field's opening quote is never closed", status);
    }
    const char *close = scanner->next - 1;
    pass_blanks(scanner);
    if (!at_field_end(scanner)) {
        return refuse("text follows a field's closing quote: check --colsep, and write a quote "
                      "inside a field as \"\"",
                      status);
    }
    char *field = allocate((size_t)(close - inside) + 1, 1);
    for (char *next = field; inside < close; inside += *inside == '"' ? 2 : 1) {
        if (inside[0] != '\r' || inside[1] != '\n') {
            *next++ = *inside;
        }
    }
    return field;
}

static char *take_bare_field(scanner *scanner, hydra_status *status) {
    const char *start = scanner->next;
    pass_to_field_end(scanner);
    size_t length = (size_t)(scanner->next - start);
    if (memchr(start, '\r', length)) {
        return refuse("it holds a bare carriage return: save the table with LF or CRLF", status);
    }
    while (length > 0 && is_blank(start[length - 1])) {
        length--;
    }
    return copy_bytes(start, length);
}

bool table_row_split(row_syntax syntax, const char *row, word_list *fields, hydra_status *status) {
    scanner scanner = {syntax, row, row + strlen(row)};
    do {
        if (fields->count == TABLE_MAX_COLUMNS) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "it has more than %d columns",
                                    TABLE_MAX_COLUMNS);
        }
        pass_blanks(&scanner);
        char *field = at_quote(&scanner) ? take_quoted_field(&scanner, status)
                                         : take_bare_field(&scanner, status);
        if (!field) {
            return false;
        }
        word_list_take(fields, field);
    } while (pass_separator(&scanner));
    return true;
}
