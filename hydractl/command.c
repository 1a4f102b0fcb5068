/* Matching a command line to the command table. */
#include "hydractl/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "hydractl/report.h"

#define MAX_SECONDS 1e9

const flag global_flags[] = {
    {"manager", 0, "ADDRESS", "reach the manager here (or set HYDRA_MANAGER)"},
    {"token-file", 0, "FILE", "use the token in this file (or set HYDRA_TOKEN to a token)"},
    {"help", 'h', NULL, "show this help"},
    {"version", 0, NULL, "show the version"},
    {0},
};

typedef struct parser {
    invocation *invocation;
    char **next; /* the words still to read, up to a NULL */
    hydra_status *status;
} parser;

/* Looks for `letter` if it is not 0, and otherwise for the name. */
static const flag *find_in(const flag *flags, char letter, const char *name, size_t length) {
    for (; flags && flags->name; flags++) {
        if (letter ? flags->letter == letter
                   : strlen(flags->name) == length && !memcmp(flags->name, name, length)) {
            return flags;
        }
    }
    return NULL;
}

static const flag *find_flag(const parser *parser, char letter, const char *name, size_t length) {
    const command *command = parser->invocation->command;
    const flag *found = command ? find_in(command->flags, letter, name, length) : NULL;
    return found ? found : find_in(global_flags, letter, name, length);
}

/* `attached` is a value that was part of the flag's own word, or NULL. */
static bool set_flag(parser *parser, const flag *flag, const char *attached) {
    const char *value = attached;
    if (!flag->value && attached) {
        return hydra_status_set(parser->status, HYDRA_INVALID_ARGUMENT, "--%s takes no value",
                                flag->name);
    }
    if (flag->value && !attached) {
        if (!*parser->next) {
            return hydra_status_set(parser->status, HYDRA_INVALID_ARGUMENT,
                                    "--%s needs a value: %s", flag->name, flag->value);
        }
        value = *parser->next++;
    }
    invocation *invocation = parser->invocation;
    invocation->settings[invocation->setting_count++] = (flag_setting){flag, value ? value : ""};
    return true;
}

static bool refuse_flag(parser *parser, const char *dashes, const char *name, size_t length) {
    const command *command = parser->invocation->command;
    const char *hint = command ? command->flag_hint : NULL;
    return hydra_status_set(parser->status, HYDRA_INVALID_ARGUMENT, "unknown flag %s%.*s%s%s",
                            dashes, (int)length, name, hint ? ": " : "", hint ? hint : "");
}

static bool parse_long_flag(parser *parser, const char *name) {
    size_t length = strcspn(name, "=");
    const flag *flag = find_flag(parser, 0, name, length);
    if (!flag) {
        return refuse_flag(parser, "--", name, length);
    }
    return set_flag(parser, flag, name[length] ? name + length + 1 : NULL);
}

static bool parse_letters(parser *parser, const char *letters) {
    for (; *letters; letters++) {
        const flag *flag = find_flag(parser, *letters, NULL, 0);
        if (!flag) {
            return refuse_flag(parser, "-", letters, 1);
        }
        if (flag->value) {
            return set_flag(parser, flag, letters[1] ? letters + 1 : NULL);
        }
        if (!set_flag(parser, flag, NULL)) {
            return false;
        }
    }
    return true;
}

/* How many of the words spell the command's name: 0, 1 or 2. */
static int match_name(const command *command, const char *first, const char *second) {
    size_t length = strcspn(command->name, " ");
    if (strlen(first) != length || memcmp(command->name, first, length)) {
        return 0;
    }
    if (!command->name[length]) {
        return 1;
    }
    return second && !strcmp(command->name + length + 1, second) ? 2 : 0;
}

/* Such as "pools", for "pool list". */
static bool is_plural_of(const command *command, const char *word) {
    size_t length = strcspn(command->name, " ");
    return !strncmp(command->name, word, length) && !strcmp(word + length, "s") &&
           !strcmp(command->name + length, " list");
}

static bool suggest(const char *meant, hydra_status *status) {
    return hydra_status_set(status, status->code, "%s: try \"%s\"", status->message, meant);
}

/* A word that only starts commands, such as "job", is answered with the words that may follow. */
static bool refuse_name(const command *const *table, const char *word, hydra_status *status) {
    const char *separator = NULL;
    hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "unknown command \"%s\"", word);
    static const char *const guesses[][2] = {
        {"help", "--help"}, {"version", "--version"}, {"restore", "hydra-manager --restore FILE"}};
    for (size_t i = 0; i < COUNT_OF(guesses); i++) {
        if (!strcmp(word, guesses[i][0])) {
            return suggest(guesses[i][1], status);
        }
    }
    for (; *table; table++) {
        if (is_plural_of(*table, word) || match_name(*table, "job", word) > 0) {
            return suggest((*table)->name, status);
        }
        const char *space = strchr((*table)->name, ' ');
        if (!space || match_name(*table, word, space + 1) == 0) {
            continue;
        }
        if (!separator) {
            hydra_status_set(status, status->code, "\"%s\" needs one of", word);
        }
        separator = separator ? "," : ":";
        hydra_status_set(status, status->code, "%s%s%s", status->message, separator, space);
    }
    return false;
}

static bool is_group(const command *const *table, const char *word) {
    for (; *table; table++) {
        const char *space = strchr((*table)->name, ' ');
        if (space && match_name(*table, word, space + 1) > 0) {
            return true;
        }
    }
    return false;
}

static bool only_help_follows(const parser *parser) {
    const char *next = parser->next[0];
    if (!next) {
        return flag_given(parser->invocation, "help");
    }
    return !parser->next[1] && (!strcmp(next, "--help") || !strcmp(next, "-h"));
}

static bool parse_name(parser *parser, const command *const *table, const char *word) {
    int longest = 0;
    for (const command *const *entry = table; *entry; entry++) {
        int matched = match_name(*entry, word, *parser->next);
        if (matched > longest) {
            longest = matched;
            parser->invocation->command = *entry;
        }
    }
    if (longest == 0 && is_group(table, word) && only_help_follows(parser)) {
        parser->invocation->group = word;
        return true;
    }
    if (longest == 0) {
        return refuse_name(table, word, parser->status);
    }
    parser->next += longest - 1;
    return true;
}

static bool parse_words(parser *parser, const command *const *table) {
    invocation *invocation = parser->invocation;
    bool takes_flags = true;
    bool ok = true;
    while (ok && *parser->next) {
        char *word = *parser->next++;
        if (takes_flags && !strcmp(word, "--")) {
            takes_flags = false;
        } else if (takes_flags && word[0] == '-' && word[1]) {
            ok = word[1] == '-' ? parse_long_flag(parser, word + 2)
                                : parse_letters(parser, word + 1);
        } else if (!invocation->command) {
            ok = parse_name(parser, table, word);
        } else {
            invocation->arguments[invocation->argument_count++] = word;
            takes_flags = takes_flags && !invocation->command->runs_program;
        }
    }
    return ok;
}

static bool check_argument_count(const invocation *invocation, hydra_status *status) {
    const command *command = invocation->command;
    if (!command || flag_given(invocation, "help") || flag_given(invocation, "version")) {
        return true;
    }
    if (invocation->argument_count < command->min_arguments) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "an argument is missing");
    }
    if (command->max_arguments != ANY_NUMBER &&
        invocation->argument_count > command->max_arguments) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "unexpected argument \"%s\"",
                                invocation->arguments[command->max_arguments]);
    }
    return true;
}

bool invocation_parse(invocation *invocation, const command *const *table, int argc, char **argv,
                      hydra_status *status) {
    size_t most_settings = 1;
    for (int i = 1; i < argc; i++) {
        most_settings += argv[i][0] == '-' ? strlen(argv[i]) : 0;
    }
    *invocation = (struct invocation){
        .arguments = allocate((size_t)argc + 1, sizeof(char *)),
        .settings = allocate(most_settings, sizeof(flag_setting)),
    };
    parser parser = {invocation, argc > 0 ? argv + 1 : argv, status};
    return parse_words(&parser, table) && check_argument_count(invocation, status);
}

void invocation_free(invocation *invocation) {
    free(invocation->arguments);
    free(invocation->settings);
}

const char *flag_next(const invocation *invocation, const char *name, int *position) {
    while (*position < invocation->setting_count) {
        const flag_setting *setting = &invocation->settings[(*position)++];
        if (!strcmp(setting->flag->name, name)) {
            return setting->value;
        }
    }
    return NULL;
}

const char *flag_value(const invocation *invocation, const char *name) {
    const char *last = NULL;
    int position = 0;
    for (const char *value; (value = flag_next(invocation, name, &position));) {
        last = value;
    }
    return last;
}

bool flag_given(const invocation *invocation, const char *name) {
    return flag_value(invocation, name) != NULL;
}

char *flag_or_empty(const invocation *invocation, const char *name) {
    const char *text = flag_value(invocation, name);
    return (char *)(text ? text : "");
}

bool flags_exclude(const invocation *invocation, const char *first, const char *second) {
    bool has_both = flag_given(invocation, first) && flag_given(invocation, second);
    if (has_both) {
        report_usage(invocation, "give either --%s or --%s", first, second);
    }
    return !has_both;
}

bool flag_yes_or_no(const invocation *invocation, const char *name, bool *result) {
    const char *text = flag_value(invocation, name);
    if (text && strcmp(text, "yes") != 0 && strcmp(text, "no") != 0) {
        report_usage(invocation, "--%s needs yes or no", name);
        return false;
    }
    *result = text ? !strcmp(text, "yes") : *result;
    return true;
}

bool flag_integer(const invocation *invocation, const char *name, int64_t minimum, int64_t maximum,
                  int64_t *result) {
    const char *text = flag_value(invocation, name);
    if (!text) {
        return true;
    }
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (errno || end == text || *end || value < minimum || value > maximum) {
        report_usage(invocation, "--%s needs a whole number from %lld to %lld, not \"%s\"", name,
                     (long long)minimum, (long long)maximum, text);
        return false;
    }
    *result = value;
    return true;
}

bool flag_int32(const invocation *invocation, const char *name, int32_t minimum, int32_t maximum,
                int32_t *result) {
    int64_t value = *result;
    bool ok = flag_integer(invocation, name, minimum, maximum, &value);
    *result = (int32_t)value;
    return ok;
}

bool flag_seconds(const invocation *invocation, const char *name, int64_t *result_ms) {
    const char *text = flag_value(invocation, name);
    if (!text) {
        return true;
    }
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds > 0 && seconds <= MAX_SECONDS)) {
        report_usage(invocation, "--%s needs a number of seconds above 0, not \"%s\"", name, text);
        return false;
    }
    int64_t ms = (int64_t)(seconds * MS_PER_SECOND);
    *result_ms = ms > 0 ? ms : 1;
    return true;
}

int64_t parse_id(const char *text) {
    char *end;
    errno = 0;
    long long id = strtoll(text, &end, 10);
    return errno || *end || id < 0 ? 0 : id;
}
