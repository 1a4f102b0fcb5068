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

#define MAX_QUOTE_DEPTH 32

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

/* The quotes and brackets that are open, each as the character that closes it. */
typedef struct quoting {
    char closers[MAX_QUOTE_DEPTH];
    int depth;
    bool at_word_start;
} quoting;

static char innermost(const quoting *quoting) {
    if (quoting->depth == 0) {
        return '\0';
    }
    return quoting->closers[quoting->depth - 1];
}

static void open_quote(quoting *quoting, char closer) {
    if (quoting->depth < MAX_QUOTE_DEPTH) {
        quoting->closers[quoting->depth++] = closer;
    }
}

/* Follows the shell over one piece of text that is not a placeholder, and returns its length. */
static size_t follow_shell(quoting *quoting, const char *text) {
    char inside = innermost(quoting);
    bool at_word_start = quoting->at_word_start;
    quoting->at_word_start = strchr(" \t\n;&|(", *text) != NULL;
    if (*text == inside) {
        quoting->depth--;
    } else if (inside == '\'') {
        return 1;
    } else if ((text[0] == '\\' && text[1]) || (text[0] == '$' && text[1] == '{')) {
        return 2;
    } else if (text[0] == '$' && text[1] == '(') {
        open_quote(quoting, ')');
        return 2;
    } else if (*text == '`' || (inside != '"' && (*text == '"' || *text == '\''))) {
        open_quote(quoting, *text);
    } else if (inside != '"' && *text == '(') {
        open_quote(quoting, ')');
    } else if (inside != '"' && *text == '#' && at_word_start) {
        return strcspn(text, "\n");
    }
    return 1;
}

static void print_reference(FILE *result, const char *variable, char inside) {
    if (inside == '"') {
        fprintf(result, "${%s}", variable);
    } else if (inside == '\'') {
        fprintf(result, "'\"${%s}\"'", variable);
    } else {
        fprintf(result, "\"${%s}\"", variable);
    }
}

static void expand_script(expansion *expansion, const char *text, FILE *result) {
    quoting quoting = {.at_word_start = true};
    fputs(SHELL_PRELUDE, result);
    while (*text) {
        placeholder found = match(text);
        if (found == PLACEHOLDER_COUNT) {
            size_t length = follow_shell(&quoting, text);
            fwrite(text, 1, length, result);
            text += length;
            continue;
        }
        if (found == NUMBER) {
            fputs(expansion->values[NUMBER], result);
        } else {
            print_reference(result, variables[found], innermost(&quoting));
        }
        expansion->used_any = true;
        quoting.at_word_start = false;
        text += strlen(spellings[found]);
    }
    if (!expansion->used_any) {
        fputc(' ', result);
        print_reference(result, variables[ENTRY], '\0');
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
    return expansion.size_bytes <= PROCESS_MAX_BYTES ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "with its placeholders filled in, the command is larger than 2 MiB");
}
