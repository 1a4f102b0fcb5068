/* The syntax of gdb's machine interface: reading its lines, and quoting arguments. No I/O. */
#ifndef HYDRA_NODE_RANKS_DEBUGGER_MI_H
#define HYDRA_NODE_RANKS_DEBUGGER_MI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MI_MAX_LINE_BYTES (8 * 1024 * 1024)
#define MI_MAX_DEPTH 32
#define MI_MAX_VALUES 200000

/* A string, or else a tuple or a list, which are not told apart. */
typedef struct mi_value {
    const char *name; /* "" if it has none */
    const char *text; /* NULL unless it is a string. Any bytes; an escaped NUL becomes '?' */
    struct mi_value *first;
    struct mi_value *next;
} mi_value;

typedef enum mi_kind {
    MI_RESULT = '^',
    MI_EXECUTION = '*',
    MI_PROGRESS = '+',
    MI_NOTICE = '=',
    MI_CONSOLE = '~',
    MI_TARGET = '@',
    MI_LOG = '&',
} mi_kind;

typedef struct mi_record {
    mi_kind kind;
    mi_value body; /* is named after the class, such as "done"; for the last three, a string */
    char storage[];
} mi_record;

/* One line, without its end. NULL for a prompt, or a line that is malformed or over a limit. */
mi_record *mi_parse(const char *line, size_t size_bytes);

/* Accepts NULL. */
void mi_record_free(mi_record *record);

/* Whether a line that starts so is a command's result, be it well formed or not. */
bool mi_is_result(const char *line, size_t size_bytes);

/* These accept NULL, and give NULL, "" or 0 for what is not there. */
const mi_value *mi_find(const mi_value *parent, const char *name);
const mi_value *mi_items(const mi_value *parent, const char *name);
const char *mi_text(const mi_value *parent, const char *name);
int mi_number(const mi_value *parent, const char *name);
uint64_t mi_address(const mi_value *parent, const char *name);

/* Any text as one argument of a command, in printable ASCII. For free(). */
char *mi_quote(const char *text);

#endif
