/* hydractl's man pages, made from the command table. */
#include "hydractl/reference/man_pages.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "hydractl/command.h"

#define PAGE_NAME_SIZE 64

typedef struct page_name {
    char text[PAGE_NAME_SIZE];
} page_name;

static const char overview[] =
    ".SH NAME\nhydractl \\- run work on a Hydra cluster, and call any Hydra server\n"
    ".SH SYNOPSIS\n.B hydractl\nCOMMAND [FLAGS] [ARGUMENTS]\n"
    ".SH DESCRIPTION\n"
    "Results go to standard output, and messages to standard error.\n"
    "Each command has a page of its own, such as\n.BR hydractl\\-job\\-wait (1),\n"
    "and so does each group, such as\n.BR hydractl\\-job (1).\n";

static const char overview_end[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B HYDRA_HOME\nThe directory of credentials and of a local cluster's state,\n"
    "by default \\(ti/.local/state/hydra.\n"
    ".TP\n.B HYDRA_MANAGER\nThe manager's address, instead of the one that the token leads to.\n"
    ".TP\n.B HYDRA_TOKEN\nA token, instead of the stored one.\n"
    ".SH \"EXIT STATUS\"\n"
    ".TP\n.B 0\nEverything succeeded.\n"
    ".TP\n.B 1\nA call or a task failed or timed out, or a node was unreachable.\n"
    ".TP\n.B 2\nWrong usage.\n"
    ".SH \"SEE ALSO\"\n"
    ".BR hydra\\-manager (1),\n.BR hydra\\-node (1),\n.BR protoc\\-gen\\-hydra (1)\n";

/* Escapes what roff would obey or prettify, so that a command can be copied from its page. */
static void print_escaped(FILE *page, const char *text) {
    static const char *const escapes[UCHAR_MAX + 1] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
    };
    for (const char *next = text; *next; next++) {
        if (*next == '.' && (next == text || next[-1] == '\n')) {
            fputs("\\&", page);
        }
        if (escapes[(unsigned char)*next]) {
            fputs(escapes[(unsigned char)*next], page);
        } else {
            fputc(*next, page);
        }
    }
}

static void print_between(FILE *page, const char *before, const char *text, const char *after) {
    fputs(before, page);
    print_escaped(page, text);
    fputs(after, page);
}

/* `subject` is a command's name, a group's, or empty for the overview. */
static page_name name_page(const char *subject) {
    page_name name;
    snprintf(name.text, sizeof name.text, "hydractl%s%s", subject[0] ? "-" : "", subject);
    for (char *space; (space = strchr(name.text, ' '));) {
        *space = '-';
    }
    return name;
}

static void print_flags(FILE *page, const char *title, const flag *flags) {
    fprintf(page, ".SH \"%s\"\n", title);
    for (; flags->name; flags++) {
        fputs(".TP\n", page);
        if (flags->letter) {
            fprintf(page, "\\fB\\-%c\\fR, ", flags->letter);
        }
        print_between(page, "\\fB\\-\\-", flags->name, "\\fR");
        if (flags->value) {
            print_between(page, " \\fI", flags->value, "\\fR");
        }
        print_between(page, "\n", flags->help, "\n");
    }
}

static void print_overview(FILE *page) {
    fputs(overview, page);
    fputs(".SH COMMANDS\n", page);
    for (const command *const *next = command_table; *next; next++) {
        print_between(page, ".TP\n\\fB", (*next)->name, "\\fR\n");
        print_between(page, "", (*next)->summary, ".\n");
    }
    print_flags(page, "GLOBAL FLAGS", global_flags);
    fputs(overview_end, page);
}

static void print_relatives(FILE *page, const command *subject) {
    fputs(".SH \"SEE ALSO\"\n", page);
    size_t length = strcspn(subject->name, " ");
    for (const command *const *next = command_table; *next; next++) {
        if (*next != subject && strcspn((*next)->name, " ") == length &&
            !strncmp((*next)->name, subject->name, length)) {
            print_between(page, ".BR ", name_page((*next)->name).text, " (1),\n");
        }
    }
    fputs(".BR hydractl (1)\n", page);
}

static void print_command(FILE *page, const command *command) {
    print_between(page, ".SH NAME\n", name_page(command->name).text, " \\- ");
    print_between(page, "", command->summary, "\n");
    print_between(page, ".SH SYNOPSIS\n\\fBhydractl ", command->name, "\\fR");
    print_between(page, *command->usage ? " " : "", command->usage, "\n");
    if (command->description) {
        /* Its lines are already broken, and some are tables. */
        print_between(page, ".SH DESCRIPTION\n.nf\n", command->description, "\n.fi\n");
    }
    if (command->flags) {
        print_flags(page, "FLAGS", command->flags);
    }
    print_flags(page, "GLOBAL FLAGS", global_flags);
    print_between(page, ".SH EXAMPLE\n.nf\n", command->example, "\n.fi\n");
    print_relatives(page, command);
}

static void print_group(FILE *page, const char *group) {
    print_between(page, ".SH NAME\n", name_page(group).text, " \\- ");
    print_between(page, "the commands that begin with hydractl ", group, "\n");
    print_between(page, ".SH SYNOPSIS\n\\fBhydractl ", group, "\\fR COMMAND [FLAGS] [ARGUMENTS]\n");
    fputs(".SH COMMANDS\n", page);
    size_t length = strlen(group);
    for (const command *const *next = command_table; *next; next++) {
        if (!strncmp((*next)->name, group, length) && (*next)->name[length] == ' ') {
            print_between(page, ".TP\n.BR ", name_page((*next)->name).text, " (1)\n");
            print_between(page, "", (*next)->summary, ".\n");
        }
    }
    fputs(".SH \"SEE ALSO\"\n.BR hydractl (1)\n", page);
}

static const command *find_command(const char *name) {
    const command *const *next = command_table;
    while (*next && strcmp((*next)->name, name) != 0) {
        next++;
    }
    return *next;
}

static bool write_page(const char *directory, const char *date, const char *subject) {
    const command *command = find_command(subject);
    page_name name = name_page(subject);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.1", directory, name.text);
    FILE *page = fopen(path, "we");
    if (page) {
        for (char *letter = name.text; *letter; letter++) {
            *letter = (char)toupper((unsigned char)*letter);
        }
        print_between(page, ".TH ", name.text, " 1 ");
        fprintf(page, "\"%s\" \"Hydra " HYDRA_VERSION "\" \"Hydra Manual\"\n.nh\n.ad l\n", date);
        if (command) {
            print_command(page, command);
        } else if (subject[0]) {
            print_group(page, subject);
        } else {
            print_overview(page);
        }
    }
    if (!page || fclose(page) != 0) {
        fprintf(stderr, "cannot write %s: %s\n", path, strerror(errno));
        return false;
    }
    return true;
}

bool man_pages_write(const char *directory, const char *date) {
    bool ok = write_page(directory, date, "");
    for (const command *const *next = command_table; ok && *next; next++) {
        const char *name = (*next)->name;
        page_name group;
        snprintf(group.text, sizeof group.text, "%.*s", (int)strcspn(name, " "), name);
        ok = write_page(directory, date, name) && write_page(directory, date, group.text);
    }
    return ok;
}
