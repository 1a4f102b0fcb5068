/*
 * Turning a job's command and one entry into a task's arguments.
 *
 * In shell text a placeholder becomes a reference to a variable, and the value travels as an
 * argument. The shell never parses the value, whatever quotes the placeholder stands in.
 */
#include "manager/placeholders.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "manager/shell_text.h"

typedef enum placeholder {
    ENTRY,
    STEM,
    BASE,
    NUMBER,
    PLACEHOLDER_COUNT,
} placeholder;

static const char *const spellings[PLACEHOLDER_COUNT] = {"{}", "{.}", "{/}", "{#}"};
static const char *const variables[NUMBER] = {"hydra_entry", "hydra_stem", "hydra_base"};
#define SHELL_PRELUDE "hydra_entry=$1 hydra_stem=$2 hydra_base=$3; set --; "

typedef struct expansion {
    char *values[PLACEHOLDER_COUNT];
    bool used_any;
    size_t size_bytes;
    const char *fault; /* why the shell text cannot be used, with any entry */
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

static void find_values(expansion *expansion, const char *entry, int64_t task) {
    const char *slash = strrchr(entry, '/');
    const char *base = slash ? slash + 1 : entry;
    const char *dot = strrchr(base, '.');
    expansion->values[ENTRY] = copy_text(entry);
    expansion->values[STEM] = copy_bytes(entry, dot ? (size_t)(dot - entry) : strlen(entry));
    expansion->values[BASE] = copy_text(base);
    expansion->values[NUMBER] = format_text("%" PRId64, task);
}

/* The placeholder that `text` starts with, or PLACEHOLDER_COUNT. */
static placeholder match(const char *text) {
    placeholder found = ENTRY;
    while (found < PLACEHOLDER_COUNT && strncmp(text, spellings[found], strlen(spellings[found]))) {
        found++;
    }
    return found;
}

static void expand_word(expansion *expansion, const char *text, FILE *result) {
    while (*text && expansion->size_bytes <= PROCESS_MAX_BYTES) {
        placeholder found = match(text);
        if (found == PLACEHOLDER_COUNT) {
            fputc(*text++, result);
            expansion->size_bytes++;
        } else {
            fputs(expansion->values[found], result);
            expansion->size_bytes += strlen(expansion->values[found]);
            expansion->used_any = true;
            text += strlen(spellings[found]);
        }
    }
}

/* ---- Shell text ---- */

/* Arithmetic evaluates even a variable's value, and in some shells that can run commands. */
static void print_number(FILE *result, const char *value) {
    const char *digits = value + (*value == '-');
    size_t count = strspn(digits, "0123456789");
    if (count == 0 || digits[count]) {
        fputs("${hydra_arithmetic?the line is not a whole number}", result);
        return;
    }
    size_t zeros = strspn(digits, "0"); /* which would make it octal */
    fprintf(result, "%s%s", *value == '-' ? " -" : "", zeros < count ? digits + zeros : "0");
}

static void print_value(expansion *expansion, placeholder found, shell_context context,
                        FILE *result) {
    if (found == NUMBER) {
        fputs(expansion->values[NUMBER], result);
    } else if (context == SHELL_ARITHMETIC) {
        print_number(result, expansion->values[found]);
    } else if (context == SHELL_LITERAL_DOCUMENT) {
        expansion->fault = "a placeholder cannot be filled in after <<'END': write <<END";
    } else if (context == SHELL_DOCUMENT) {
        fprintf(result, "${%s}", variables[found]);
    } else if (context == SHELL_SINGLE_QUOTES) {
        fprintf(result, "'\"${%s}\"'", variables[found]);
    } else {
        /* One word both in double quotes and out, which a `case` in $(...) makes hard to tell. */
        fprintf(result, "${%s+\"$%s\"}", variables[found], variables[found]);
    }
}

static void expand_script(expansion *expansion, const char *text, FILE *result) {
    shell_reader reader = {0};
    fputs(SHELL_PRELUDE, result);
    while (*text && ftell(result) <= PROCESS_MAX_BYTES) {
        placeholder found = match(text);
        if (found == PLACEHOLDER_COUNT) {
            size_t length = shell_reader_step(&reader, text);
            fwrite(text, 1, length, result);
            text += length;
        } else {
            print_value(expansion, found, shell_reader_context(&reader), result);
            expansion->used_any = true;
            shell_reader_skip_value(&reader);
            text += strlen(spellings[found]);
        }
    }
    expansion->size_bytes = (size_t)ftell(result);
    if (reader.is_lost) {
        expansion->fault = "the shell text is nested too deeply: put it in a script";
    } else if (!expansion->used_any && !reader.in_command) {
        expansion->fault = "the shell text has no placeholder, and does not end in a command that "
                           "could take the line as an argument: put {} where the line belongs";
    } else if (!expansion->used_any) {
        fputc(' ', result);
        print_value(expansion, ENTRY, SHELL_COMMANDS, result);
    }
}

/* ---- The command ---- */

static char *rewrite(expansion *expansion, ProtobufCBinaryData word,
                     void (*expand)(struct expansion *, const char *, FILE *)) {
    char *source = copy_bytes(word.data, word.len);
    char *text = NULL;
    size_t size;
    FILE *result = must(open_memstream(&text, &size));
    expand(expansion, source, result);
    if (ferror(result) || fclose(result) != 0) {
        out_of_memory();
    }
    free(source);
    return text;
}

static void add_shell_command(expansion *expansion, ProtobufCBinaryData script, word_list *list) {
    /* After a final newline, an added entry would be a command of its own. */
    while (script.len > 0 && strchr(" \t\n", script.data[script.len - 1])) {
        script.len--;
    }
    word_list_take(list, copy_text("sh"));
    word_list_take(list, copy_text("-c"));
    word_list_take(list, rewrite(expansion, script, expand_script));
    word_list_take(list, copy_text("sh"));
    for (placeholder i = ENTRY; i < NUMBER; i++) {
        word_list_take(list, copy_text(expansion->values[i]));
    }
}

static void add_command(expansion *expansion, const Hydra__V1__Process *process, word_list *list) {
    for (size_t i = 0; i < process->n_arguments; i++) {
        word_list_take(list, rewrite(expansion, process->arguments[i], expand_word));
    }
    if (!expansion->used_any) {
        word_list_take(list, copy_text(expansion->values[ENTRY]));
    }
}

bool placeholders_expand(const Hydra__V1__JobSpec *spec, const char *entry, int64_t task,
                         word_list *list, hydra_status *status) {
    expansion expansion = {0};
    find_values(&expansion, entry, task);
    if (spec->shell) {
        add_shell_command(&expansion, spec->process->arguments[0], list);
    } else {
        add_command(&expansion, spec->process, list);
    }
    for (placeholder i = ENTRY; i < PLACEHOLDER_COUNT; i++) {
        free(expansion.values[i]);
    }
    if (expansion.fault) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s", expansion.fault);
    }
    return expansion.size_bytes <= PROCESS_MAX_BYTES ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "with its placeholders filled in, the command is larger than 2 MiB");
}

bool placeholders_check(const Hydra__V1__JobSpec *spec, hydra_status *status) {
    word_list list = {0};
    bool ok = placeholders_expand(spec, "1", 1, &list, status);
    word_list_free(&list);
    return ok;
}
