/*
 * Filling in a job's command, input paths and output globs with one task's values.
 *
 * In shell text a placeholder becomes a reference to a variable, and the value travels as an
 * argument. The shell never parses the value, whatever quotes the placeholder stands in.
 */
#include "cluster/program/placeholders.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/shell_text.h"

#define DIGITS "0123456789"
#define GLOB_SPECIALS "*?[\\"

/* Linux allows 128 KiB in one argument, so the shell gets a longer value in pieces. */
#define SHELL_PIECE_BYTES (100 * 1024)

typedef enum placeholder_kind {
    ENTRY,
    STEM,
    BASE,
    NUMBER,
    FIRST_COLUMN, /* and the other columns follow */
} placeholder_kind;

#define PLACEHOLDER_KIND_COUNT (FIRST_COLUMN + TABLE_MAX_COLUMNS)

typedef struct placeholder {
    size_t kind;
    size_t length; /* of its spelling; 0 if there is none */
} placeholder;

typedef struct expansion {
    const Hydra__V1__JobSpec *spec;
    const task_values *values;
    char number[sizeof "-9223372036854775808"];
    bool escapes_globs;
    bool used_any;
    bool needs_variable[PLACEHOLDER_KIND_COUNT];
    size_t size_bytes;
    hydra_status fault;
} expansion;

void word_list_take(word_list *list, char *text) {
    list->words = grow(list->words, list->count, sizeof *list->words);
    list->words[list->count++] = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

void word_list_free(word_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->words[i].data);
    }
    free(list->words);
    *list = (word_list){0};
}

/* ---- Spellings and values ---- */

/* Counts from 1, and gives 0 for a name that is not a column's. */
static size_t find_column(const Hydra__V1__JobSpec *spec, const char *name, size_t length) {
    for (size_t i = 0; i < spec->n_column_names; i++) {
        if (spec->column_names[i].len == length &&
            !memcmp(spec->column_names[i].data, name, length)) {
            return i + 1;
        }
    }
    size_t number = strspn(name, DIGITS) == length ? strtoul(name, NULL, 10) : 0;
    return number <= TABLE_MAX_COLUMNS ? number : 0;
}

/* The placeholder that `text` starts with. */
static placeholder match(const Hydra__V1__JobSpec *spec, const char *text) {
    static const char *const spellings[FIRST_COLUMN] = {"{}", "{.}", "{/}", "{#}"};
    if (*text != '{' || spec->verbatim) {
        return (placeholder){0};
    }
    for (size_t kind = ENTRY; kind < FIRST_COLUMN; kind++) {
        if (!strncmp(text, spellings[kind], strlen(spellings[kind]))) {
            return (placeholder){kind, strlen(spellings[kind])};
        }
    }
    const char *name = text + 1;
    size_t length = strcspn(name, "{}");
    size_t column = spec->has_columns && name[length] == '}' ? find_column(spec, name, length) : 0;
    return column ? (placeholder){FIRST_COLUMN + column - 1, length + strlen("{}")}
                  : (placeholder){0};
}

bool placeholder_starts(const Hydra__V1__JobSpec *spec, const char *text) {
    return match(spec, text).length > 0;
}

bool placeholders_appear_in(const Hydra__V1__JobSpec *spec, const char *text) {
    while (*text && !placeholder_starts(spec, text)) {
        text++;
    }
    return *text != '\0';
}

static void refuse(expansion *expansion, const char *cause) {
    hydra_status_set(&expansion->fault, HYDRA_INVALID_ARGUMENT, "%s", cause);
}

static ProtobufCBinaryData column_value(expansion *expansion, size_t column) {
    const task_values *values = expansion->values;
    if (column >= values->column_count) {
        hydra_status_set(&expansion->fault, HYDRA_INVALID_ARGUMENT,
                         "there is no column for {%zu}: --colsep splits the line into %zu",
                         column + 1, values->column_count);
        return text_as_bytes("");
    }
    return values->columns[column].len > 0 ? values->columns[column] : text_as_bytes("");
}

static ProtobufCBinaryData value_of(expansion *expansion, size_t kind) {
    if (kind >= FIRST_COLUMN) {
        return column_value(expansion, kind - FIRST_COLUMN);
    }
    const char *entry = expansion->values->entry;
    const char *slash = strrchr(entry, '/');
    const char *base = slash ? slash + 1 : entry;
    const char *dot = strrchr(base, '.');
    if (kind == STEM && dot) {
        return (ProtobufCBinaryData){(size_t)(dot - entry), (uint8_t *)entry};
    }
    if (kind == NUMBER) {
        snprintf(expansion->number, sizeof expansion->number, "%" PRId64,
                 expansion->values->number);
        return text_as_bytes(expansion->number);
    }
    return text_as_bytes(kind == BASE ? base : entry);
}

static bool appends_entry(const expansion *expansion) {
    const Hydra__V1__JobSpec *spec = expansion->spec;
    return !expansion->used_any && spec->n_array == 0 && !spec->verbatim;
}

/* ---- Plain words ---- */

static void print_escaped(ProtobufCBinaryData value, FILE *result) {
    for (size_t i = 0; i < value.len; i++) {
        if (strchr(GLOB_SPECIALS, value.data[i])) {
            fputc('\\', result);
        }
        fputc(value.data[i], result);
    }
}

static void expand_word(expansion *expansion, const char *text, FILE *result) {
    while (*text && expansion->size_bytes <= PROCESS_MAX_BYTES) {
        placeholder found = match(expansion->spec, text);
        if (found.length == 0) {
            fputc(*text++, result);
            expansion->size_bytes++;
            continue;
        }
        ProtobufCBinaryData value = value_of(expansion, found.kind);
        if (expansion->escapes_globs) {
            print_escaped(value, result);
        } else {
            fwrite(value.data, 1, value.len, result);
        }
        expansion->size_bytes += value.len;
        expansion->used_any = true;
        text += found.length;
    }
}

static FILE *open_text(char **text, size_t *size) {
    return must(open_memstream(text, size));
}

static void close_text(FILE *stream) {
    if (ferror(stream) || fclose(stream) != 0) {
        out_of_memory();
    }
}

static char *rewrite(expansion *expansion, ProtobufCBinaryData word,
                     void (*expand)(struct expansion *, const char *, FILE *)) {
    char *source = copy_bytes(word.data, word.len);
    char *text = NULL;
    size_t size;
    FILE *result = open_text(&text, &size);
    expand(expansion, source, result);
    close_text(result);
    free(source);
    return text;
}

/* ---- Shell text ---- */

/* Arithmetic evaluates even a variable's value, and in some shells that can run commands. */
static void print_number(ProtobufCBinaryData bytes, FILE *result) {
    char *value = copy_bytes(bytes.data, bytes.len);
    const char *digits = value + (*value == '-');
    size_t count = strspn(digits, DIGITS);
    size_t zeros = strspn(digits, "0"); /* which would make it octal */
    if (count == 0 || digits[count]) {
        fputs("${hydra_arithmetic?the value is not a whole number}", result);
    } else {
        fprintf(result, "%s%s", *value == '-' ? " -" : "", zeros < count ? digits + zeros : "0");
    }
    free(value);
}

static void print_value(expansion *expansion, size_t kind, shell_context context, FILE *result) {
    if (kind == NUMBER || context == SHELL_ARITHMETIC) {
        print_number(value_of(expansion, kind), result);
        return;
    }
    expansion->needs_variable[kind] = true;
    if (context == SHELL_LITERAL_DOCUMENT) {
        refuse(expansion, "a placeholder cannot be filled in after <<'END': write <<END");
    } else if (context == SHELL_DOCUMENT) {
        fprintf(result, "${hydra_%zu}", kind);
    } else if (context == SHELL_SINGLE_QUOTES) {
        fprintf(result, "'\"${hydra_%zu}\"'", kind);
    } else {
        /* One word both in double quotes and out, which a `case` in $(...) makes hard to tell. */
        fprintf(result, "${hydra_%zu+\"$hydra_%zu\"}", kind, kind);
    }
}

static void expand_script(expansion *expansion, const char *text, FILE *result) {
    shell_reader reader = {0};
    while (*text && ftell(result) <= PROCESS_MAX_BYTES) {
        placeholder found = match(expansion->spec, text);
        if (found.length == 0) {
            size_t length = shell_reader_step(&reader, text);
            fwrite(text, 1, length, result);
            text += length;
        } else {
            print_value(expansion, found.kind, shell_reader_context(&reader), result);
            expansion->used_any = true;
            shell_reader_skip_value(&reader);
            text += found.length;
        }
    }
    expansion->size_bytes = (size_t)ftell(result);
    if (reader.is_lost && (expansion->used_any || appends_entry(expansion))) {
        refuse(expansion, "the shell text is nested too deeply: put it in a script");
    } else if (appends_entry(expansion) && !reader.in_command) {
        refuse(expansion, "the shell text has no placeholder, and does not end in a command that "
                          "could take the line as an argument: put {} where the line belongs");
    } else if (appends_entry(expansion)) {
        fputc(' ', result);
        print_value(expansion, ENTRY, SHELL_COMMANDS, result);
    }
}

/* Adds the value to `pieces`, which will be the shell's arguments, and assigns it from them. */
static void pass_variable(expansion *expansion, size_t kind, word_list *pieces, FILE *script) {
    ProtobufCBinaryData value = value_of(expansion, kind);
    fprintf(script, "hydra_%zu=", kind);
    for (size_t done = 0; done < value.len; done += SHELL_PIECE_BYTES) {
        size_t left = value.len - done;
        word_list_take(pieces, copy_bytes(value.data + done,
                                          left < SHELL_PIECE_BYTES ? left : SHELL_PIECE_BYTES));
        fprintf(script, "${%zu}", pieces->count);
    }
    fputs("; ", script);
    expansion->size_bytes += value.len;
}

static void add_shell_command(expansion *expansion, ProtobufCBinaryData text, word_list *list) {
    /* After a final newline, an added entry would be a command of its own. */
    while (text.len > 0 && strchr(" \t\n", text.data[text.len - 1])) {
        text.len--;
    }
    char *body = rewrite(expansion, text, expand_script);
    word_list pieces = {0};
    char *whole = NULL;
    size_t size;
    FILE *script = open_text(&whole, &size);
    for (size_t kind = ENTRY; kind < PLACEHOLDER_KIND_COUNT; kind++) {
        if (expansion->needs_variable[kind]) {
            pass_variable(expansion, kind, &pieces, script);
        }
    }
    fprintf(script, "set --; %s", body);
    close_text(script);
    word_list_take(list, copy_text("sh"));
    word_list_take(list, copy_text("-c"));
    word_list_take(list, whole);
    word_list_take(list, copy_text("sh"));
    for (size_t i = 0; i < pieces.count; i++) {
        word_list_take(list, (char *)pieces.words[i].data);
    }
    free(pieces.words);
    free(body);
}

/* ---- Whole commands and paths ---- */

static void add_command(expansion *expansion, const Hydra__V1__Process *process, word_list *list) {
    for (size_t i = 0; i < process->n_arguments; i++) {
        word_list_take(list, rewrite(expansion, process->arguments[i], expand_word));
    }
    if (appends_entry(expansion)) {
        word_list_take(list, copy_text(expansion->values->entry));
    }
}

static bool conclude(const expansion *expansion, hydra_status *status) {
    if (expansion->fault.code != HYDRA_OK) {
        return hydra_status_set(status, expansion->fault.code, "%s", expansion->fault.message);
    }
    return expansion->size_bytes <= PROCESS_MAX_BYTES ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "with its placeholders filled in, the command is larger than 2 MiB");
}

bool placeholders_expand(const Hydra__V1__JobSpec *spec, const task_values *values, word_list *list,
                         hydra_status *status) {
    expansion expansion = {.spec = spec, .values = values};
    if (spec->shell) {
        add_shell_command(&expansion, spec->process->arguments[0], list);
    } else {
        add_command(&expansion, spec->process, list);
    }
    return conclude(&expansion, status);
}

bool placeholders_expand_path(const Hydra__V1__JobSpec *spec, const task_values *values,
                              ProtobufCBinaryData path, word_list *list, hydra_status *status) {
    expansion expansion = {.spec = spec, .values = values};
    word_list_take(list, rewrite(&expansion, path, expand_word));
    return conclude(&expansion, status);
}

bool placeholders_expand_glob(const Hydra__V1__JobSpec *spec, const task_values *values,
                              ProtobufCBinaryData glob, word_list *list, hydra_status *status) {
    expansion expansion = {.spec = spec, .values = values, .escapes_globs = true};
    word_list_take(list, rewrite(&expansion, glob, expand_word));
    return conclude(&expansion, status);
}

bool placeholders_check(const Hydra__V1__JobSpec *spec, size_t column_count, hydra_status *status) {
    static const ProtobufCBinaryData empty_columns[TABLE_MAX_COLUMNS];
    if (spec->n_column_names > TABLE_MAX_COLUMNS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a job may name %d columns",
                                TABLE_MAX_COLUMNS);
    }
    task_values values = {"1", 1, empty_columns, column_count};
    word_list list = {0};
    bool ok = placeholders_expand(spec, &values, &list, status);
    for (size_t i = 0; ok && i < spec->n_outputs; i++) {
        ok = placeholders_expand_glob(spec, &values, spec->outputs[i], &list, status);
    }
    word_list_free(&list);
    return ok;
}
