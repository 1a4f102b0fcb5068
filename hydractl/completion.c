/* hydractl completion: the shells' scripts, and the answers that they ask for at each Tab. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "hydractl/report.h"

#define USAGE_SEPARATORS " []()"

static const unsigned char bash_script[] = {
#include "hydractl/completion/hydractl.bash.inc"
};

static const unsigned char zsh_script[] = {
#include "hydractl/completion/hydractl.zsh.inc"
};

/*
 * It is parsed in place of the word being typed, and where the parser puts it shows what that word
 * is: a flag's value, an argument after the flags have ended, or neither.
 */
static char probe[] = "--help";

/* A word of a usage line, such as "FILE" or "on|off". */
typedef struct placeholder {
    const char *text;
    size_t length;
} placeholder;

static placeholder next_placeholder(const char **usage) {
    const char *text = *usage + strspn(*usage, USAGE_SEPARATORS);
    size_t length = strcspn(text, USAGE_SEPARATORS);
    *usage = text + length;
    return (placeholder){text, length};
}

static bool mentions(placeholder word, const char *part) {
    return memmem(word.text, word.length, part, strlen(part)) != NULL;
}

static bool spells(placeholder word, const flag *flag) {
    if (word.length == 2) {
        return word.text[0] == '-' && word.text[1] == flag->letter;
    }
    return word.length == strlen(flag->name) + 2 && !strncmp(word.text, "--", 2) &&
           !strncmp(word.text + 2, flag->name, word.length - 2);
}

static bool takes_value(const command *command, placeholder word) {
    for (const flag *flag = command->flags; flag && flag->name; flag++) {
        if (spells(word, flag)) {
            return flag->value != NULL;
        }
    }
    return false;
}

static const char *kind_of(placeholder word) {
    if (mentions(word, "COMMAND")) {
        return "programs";
    }
    if (mentions(word, "DIR")) {
        return "directories";
    }
    bool is_path = mentions(word, "FILE") || mentions(word, "PATH") || mentions(word, "SOURCE") ||
                   mentions(word, "DEST") || mentions(word, ".c");
    return is_path ? "files" : "words";
}

/* Of "ID|last", only "last" stands for itself. */
static void offer(placeholder word) {
    puts(kind_of(word));
    if (!mentions(word, "|")) {
        return;
    }
    for (const char *choice = word.text; choice < word.text + word.length;) {
        size_t length = strcspn(choice, "|" USAGE_SEPARATORS);
        if (islower((unsigned char)*choice)) {
            printf("%.*s\n", (int)length, choice);
        }
        choice += length + 1;
    }
}

/* A usage line may list the choices where the flag only names its value. */
static void offer_value(const command *command, const flag *flag) {
    placeholder value = {flag->value, strlen(flag->value)};
    for (const char *usage = command ? command->usage : ""; *usage;) {
        if (spells(next_placeholder(&usage), flag)) {
            placeholder shown = next_placeholder(&usage);
            value = mentions(shown, "|") ? shown : value;
        }
    }
    offer(value);
}

static void offer_argument(const command *command, int index) {
    placeholder found = {"", 0};
    bool has_room = command->max_arguments == ANY_NUMBER || index < command->max_arguments;
    for (const char *usage = command->usage; *usage && has_room && index >= 0;) {
        placeholder word = next_placeholder(&usage);
        if (word.text[0] == '-') {
            if (takes_value(command, word)) {
                next_placeholder(&usage);
            }
        } else if (isalpha((unsigned char)word.text[0]) && !mentions(word, "FLAGS")) {
            found = word;
            index--;
        }
    }
    if (mentions(found, "COMMAND") && index >= 0) {
        puts("files"); /* the program's own arguments */
    } else {
        offer(found);
    }
}

static void offer_flags(const flag *flags) {
    for (; flags && flags->name; flags++) {
        printf("--%s\t%s\n", flags->name, flags->help);
    }
}

static void offer_subcommands(const char *parent) {
    size_t length = strlen(parent);
    for (const command *const *next = command_table; *next; next++) {
        if (!strncmp((*next)->name, parent, length) && (*next)->name[length] == ' ') {
            printf("%s\t%s\n", (*next)->name + length + 1, (*next)->summary);
        }
    }
}

static bool starts_alike(const command *first, const command *second) {
    size_t length = strcspn(first->name, " ");
    return length == strcspn(second->name, " ") && !strncmp(first->name, second->name, length);
}

static void offer_first_words(void) {
    for (const command *const *next = command_table; *next; next++) {
        const command *const *first = command_table;
        while (!starts_alike(*first, *next)) {
            first++;
        }
        const char *name = (*next)->name;
        int length = (int)strcspn(name, " ");
        if (first == next && name[length]) {
            printf("%.*s\tThe %.*s commands\n", length, name, length, name);
        } else if (first == next) {
            printf("%s\t%s\n", name, (*next)->summary);
        }
    }
}

static void offer_for(const invocation *typed, const char *current) {
    const command *command = typed->command;
    int arguments = typed->argument_count;
    int settings = typed->setting_count;
    if (settings > 0 && typed->settings[settings - 1].value == probe) {
        offer_value(command, typed->settings[settings - 1].flag);
    } else if (command && arguments > 0 && typed->arguments[arguments - 1] == probe) {
        offer_argument(command, arguments - 1);
    } else if (typed->group) {
        puts("words");
        offer_subcommands(typed->group);
    } else if (current[0] == '-') {
        puts("words");
        offer_flags(command ? command->flags : NULL);
        offer_flags(global_flags);
    } else if (command) {
        offer_argument(command, arguments);
        if (arguments == 0) {
            offer_subcommands(command->name);
        }
    } else {
        puts("words");
        offer_first_words();
    }
}

/* `words` has "next", then the words typed after "hydractl". The last one is unfinished. */
static exit_status offer_next(char **words, int count) {
    const char *current = count > 1 ? words[--count] : "";
    char **line = allocate((size_t)count + 3, sizeof *line);
    char *flag = copy_bytes(current, strcspn(current, "="));
    memcpy(line, words, (size_t)count * sizeof *line);
    if (!strncmp(current, "--", 2) && strchr(current, '=')) {
        line[count++] = flag;
    }
    line[count++] = probe;

    invocation typed;
    hydra_status status;
    if (invocation_parse(&typed, command_table, count, line, &status) || typed.command) {
        offer_for(&typed, current);
    }
    invocation_free(&typed);
    free(flag);
    free(line);
    return EXIT_OK;
}

static exit_status run_completion(const invocation *invocation) {
    const char *shell = invocation->arguments[0];
    if (!strcmp(shell, "next")) {
        return offer_next(invocation->arguments, invocation->argument_count);
    }
    if (invocation->argument_count > 1) {
        return report_usage(invocation, "unexpected argument \"%s\"", invocation->arguments[1]);
    }
    if (!strcmp(shell, "bash")) {
        fwrite(bash_script, 1, sizeof bash_script, stdout);
    } else if (!strcmp(shell, "zsh")) {
        fwrite(zsh_script, 1, sizeof zsh_script, stdout);
    } else {
        return report_usage(invocation, "there is completion for bash and zsh, not \"%s\"", shell);
    }
    return EXIT_OK;
}

const command completion_command = {
    .name = "completion",
    .summary = "Print the script with which a shell completes commands and flags",
    .usage = "bash|zsh",
    .description = "The packages and tools/install put both where the shells look. At each Tab a\n"
                   "script runs \"hydractl completion next -- WORD...\", which contacts nothing.",
    .example = "hydractl completion bash > ~/.hydractl.bash && source ~/.hydractl.bash",
    .min_arguments = 1,
    .max_arguments = ANY_NUMBER,
    .run = run_completion,
};
