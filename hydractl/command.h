/* Commands as data, from which parsing and help are both made, and what a running command sees. */
#ifndef HYDRACTL_COMMAND_H
#define HYDRACTL_COMMAND_H

#include <hydra/channel.h>

typedef enum exit_status {
    EXIT_OK = 0,
    EXIT_FAILED = 1, /* a call or a task failed or timed out */
    EXIT_USAGE = 2,
} exit_status;

typedef struct flag {
    const char *name;  /* "keep-order" for --keep-order; NULL ends a list */
    char letter;       /* 'k' for -k, or 0 */
    const char *value; /* what its value is called, such as "SECONDS"; NULL if it takes none */
    const char *help;
} flag;

#define ANY_NUMBER (-1)

typedef struct invocation invocation;
typedef exit_status manager_action(const invocation *invocation, hydra_channel *channel);

typedef struct command {
    const char *name;        /* one word, or two as in "token list" */
    const char *summary;     /* one line, with no full stop */
    const char *usage;       /* what follows the name */
    const char *description; /* lines of up to 80 columns; may be NULL */
    const char *example;     /* one or more whole command lines */
    const flag *flags;       /* may be NULL; every command also takes `global_flags` */
    const char *flag_hint;   /* follows the refusal of an unknown flag; may be NULL */
    int min_arguments;
    int max_arguments; /* or ANY_NUMBER */
    bool runs_program; /* the first argument ends the flags, as "--" does */

    /* A command has one of these. The second is given a channel to the manager. */
    exit_status (*run)(const invocation *invocation);
    manager_action *run_with_manager;
} command;

/* Every command, in the order that help shows them. NULL ends it. */
extern const command *const command_table[];
extern const flag global_flags[];

/* The headings of the help's list, in the table's order. A NULL title ends them. */
typedef struct command_heading {
    const char *title;
    const command *first;
} command_heading;
extern const command_heading command_headings[];

typedef struct flag_setting {
    const flag *flag;
    const char *value; /* "" for a flag that takes none */
} flag_setting;

struct invocation {
    const command *command; /* NULL when only global flags were given */
    const char *group;      /* a word such as "job", if only help for its commands was asked for */
    char **arguments;       /* the words that are not flags; NULL follows the last */
    int argument_count;
    flag_setting *settings; /* in the order given */
    int setting_count;
};

/* On wrong usage it fails, and leaves `command` set if it got that far. Free it either way. */
bool invocation_parse(invocation *invocation, const command *const *table, int argc, char **argv,
                      hydra_status *status);
void invocation_free(invocation *invocation);

/* These take a flag's long name. The last value given wins, and NULL means that there is none. */
bool flag_given(const invocation *invocation, const char *name);
const char *flag_value(const invocation *invocation, const char *name);

/* For a message's field, which borrows it. */
char *flag_or_empty(const invocation *invocation, const char *name);

/* Prints a usage error and returns false if both flags were given. */
bool flags_exclude(const invocation *invocation, const char *first, const char *second);

/* Steps through the values of a flag that repeats. Start with `*position` at 0. */
const char *flag_next(const invocation *invocation, const char *name, int *position);

/*
 * These leave the result alone if the flag is absent. For a bad value they print a usage error and
 * return false. Seconds may have a fraction, and must be above zero.
 */
bool flag_yes_or_no(const invocation *invocation, const char *name, bool *result);
bool flag_integer(const invocation *invocation, const char *name, int64_t minimum, int64_t maximum,
                  int64_t *result);
bool flag_int32(const invocation *invocation, const char *name, int32_t minimum, int32_t maximum,
                int32_t *result);
bool flag_seconds(const invocation *invocation, const char *name, int64_t *result_ms);

/* An argument as the id of a job or a credential, or 0 if it is not one. */
int64_t parse_id(const char *text);

#endif
