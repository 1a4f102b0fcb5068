/* Writes the command table out for tools/install and the tests. It is not itself installed. */
#include <stdio.h>
#include <string.h>

#include "hydractl/command.h"
#include "hydractl/reference/man_pages.h"

/* For a command that takes any number of arguments, the counts up to here are listed. */
#define MOST_ARGUMENTS_LISTED 3

static void print_markdown(void) {
    puts("| Command | What it does |\n|---|---|");
    for (const command *const *next = command_table; *next; next++) {
        printf("| `%s` | %s |\n", (*next)->name, (*next)->summary);
    }
}

static void print_flag_facts(const char *name, const flag *flags) {
    for (; flags && flags->name; flags++) {
        printf("hydractl %s --%s: %s\n", name, flags->name, flags->value ? "value" : "switch");
        if (flags->letter) {
            printf("hydractl %s -%c: --%s\n", name, flags->letter, flags->name);
        }
    }
}

/* Accepting more only ever adds lines, which is what the compatibility guard allows. */
static void print_facts(void) {
    print_flag_facts("COMMAND", global_flags);
    for (const command *const *next = command_table; *next; next++) {
        const command *command = *next;
        int most = command->max_arguments;
        printf("hydractl %s: %s\n", command->name,
               command->runs_program ? "flags come first" : "flags come anywhere");
        if (most == ANY_NUMBER) {
            printf("hydractl %s with many arguments: accepted\n", command->name);
            most = MOST_ARGUMENTS_LISTED;
        }
        for (int count = command->min_arguments; count <= most; count++) {
            printf("hydractl %s with %d arguments: accepted\n", command->name, count);
        }
        print_flag_facts(command->name, command->flags);
    }
}

int main(int argc, char **argv) {
    if (argc == 4 && !strcmp(argv[1], "man")) {
        return man_pages_write(argv[2], argv[3]) ? EXIT_OK : EXIT_FAILED;
    }
    if (argc == 2 && !strcmp(argv[1], "markdown")) {
        print_markdown();
    } else if (argc == 2 && !strcmp(argv[1], "facts")) {
        print_facts();
    } else {
        fputs("Usage: reference man DIRECTORY DATE | markdown | facts\n", stderr);
        return EXIT_USAGE;
    }
    return fflush(stdout) == 0 ? EXIT_OK : EXIT_FAILED;
}
