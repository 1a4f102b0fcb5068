/* Help, made from the command table. */
#include "hydractl/help.h"

#include <string.h>

#define COMMAND_COLUMN_WIDTH 19
#define FLAG_COLUMN_WIDTH 26

static void print_flags(FILE *stream, const char *title, const flag *flags) {
    fprintf(stream, "\n%s:\n", title);
    for (; flags->name; flags++) {
        int width =
            flags->letter ? fprintf(stream, "  -%c, ", flags->letter) : fprintf(stream, "      ");
        width += fprintf(stream, "--%s %s", flags->name, flags->value ? flags->value : "");
        int padding = width < FLAG_COLUMN_WIDTH ? FLAG_COLUMN_WIDTH - width : 0;
        fprintf(stream, "%*s %s\n", padding, "", flags->help);
    }
}

static void print_indented(FILE *stream, const char *text) {
    while (*text) {
        size_t length = strcspn(text, "\n");
        fprintf(stream, "  %.*s\n", (int)length, text);
        text += length + (text[length] != '\0');
    }
}

static void print_summary(FILE *stream, const command *command) {
    fprintf(stream, "  %-*s %s\n", COMMAND_COLUMN_WIDTH, command->name, command->summary);
}

static void print_subcommands(FILE *stream, const char *title, const char *parent) {
    size_t length = strlen(parent);
    for (const command *const *next = command_table; *next; next++) {
        if (!strncmp((*next)->name, parent, length) && (*next)->name[length] == ' ') {
            fputs(title, stream);
            title = "";
            print_summary(stream, *next);
        }
    }
}

void help_print_overview(FILE *stream) {
    fputs("Usage: hydractl COMMAND [FLAGS] [ARGUMENTS]\n\n"
          "Runs work on a Hydra cluster, and calls any Hydra server.\n",
          stream);
    const command_heading *heading = command_headings;
    for (const command *const *next = command_table; *next; next++) {
        if (heading->first == *next) {
            fprintf(stream, "\n%s:\n", heading++->title);
        }
        print_summary(stream, *next);
    }
    print_flags(stream, "Global flags", global_flags);
    fputs("\n\"hydractl COMMAND --help\" explains a command, with an example.\n", stream);
}

void help_print_group(FILE *stream, const char *group) {
    fprintf(stream, "Usage: hydractl %s COMMAND [FLAGS] [ARGUMENTS]\n", group);
    print_subcommands(stream, "\nCommands:\n", group);
    fprintf(stream, "\n\"hydractl %s COMMAND --help\" explains one, with an example.\n", group);
}

void help_print_command(FILE *stream, const command *command) {
    fprintf(stream, "Usage: hydractl %s %s\n\n%s.\n", command->name, command->usage,
            command->summary);
    if (command->description) {
        fprintf(stream, "\n%s\n", command->description);
    }
    if (command->flags) {
        print_flags(stream, "Flags", command->flags);
    }
    print_flags(stream, "Global flags", global_flags);
    print_subcommands(stream, "\nSee also:\n", command->name);
    fputs("\nExample:\n", stream);
    print_indented(stream, command->example);
}
