/* hydra-node: offers this machine's CPUs to a cluster. It is also each slot's supervisor. */
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "cluster/connect.h"
#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "node/borrowed.h"
#include "node/helper.h"
#include "node/join.h"
#include "node/node.h"
#include "node/restart.h"
#include "node/slots/supervisor.h"
#include "node/temporary.h"

/* getopt_long()'s result for setting 0. */
#define FIRST_SETTING 256

static void print_help(void) {
    puts("Usage: hydra-node [--token-file FILE] [--manager ADDRESS] [--name NAME] [FLAGS]\n"
         "\n"
         "Offers this machine to a Hydra cluster, in the foreground. It accepts no\n"
         "connection without --listen. Its state is in $HYDRA_HOME/nodes/NAME.\n"
         "On SIGUSR2 it lets its tasks finish, and then restarts as the program on disk.\n");
    settings_print_help(stdout);
    puts("  --config FILE         those settings as KEY = VALUE [$HYDRA_HOME/" SETTINGS_FILE "]\n"
         "  --check-settings      only check them, and exit with 2 if one is wrong\n"
         "  --temporary           for --local-fallback: read a token from standard input,\n"
         "                        keep no state, and end when the input does\n"
         "  --borrowed GRANT      for a pool's script: the same, but end with the batch job\n"
         "  --start-log FILE      for that script: a file to remove once it has joined\n"
         "  --help                show this help\n"
         "  --version             show the version\n"
         "\n"
         "Example:\n"
         "  hydra-node --token-file node.token");
}

static _Noreturn void exit_with_usage_error(const char *message) {
    if (message) {
        char safe[2 * HYDRA_STATUS_MESSAGE_SIZE];
        fprintf(stderr, "hydra-node: %s\n", escape_text(message, safe, sizeof safe));
    }
    fputs("See \"hydra-node --help\".\n", stderr);
    exit(EXIT_WRONG_USAGE);
}

typedef struct given_setting {
    const setting *setting;
    const char *value;
} given_setting;

typedef struct command_line {
    const char *config;
    given_setting *settings; /* in the order given, for free() */
    size_t count;
    bool only_checks;
    bool is_temporary;
    const char *grant; /* NULL unless it is borrowed */
    const char *start_log;
} command_line;

static command_line parse_flags(int argc, char **argv) {
    static const struct option others[] = {
        {"config", required_argument, NULL, 'c'},   {"temporary", no_argument, NULL, 't'},
        {"borrowed", required_argument, NULL, 'b'}, {"start-log", required_argument, NULL, 'l'},
        {"help", no_argument, NULL, 'h'},           {"version", no_argument, NULL, 'v'},
        {CHECK_FLAG, no_argument, NULL, 'k'},
    };
    struct option flags[COUNT_OF(others) + MAX_SETTINGS + 1] = {0};
    memcpy(flags, others, sizeof others);
    for (size_t i = 0; setting_at(i); i++) {
        flags[COUNT_OF(others) + i] =
            (struct option){setting_at(i)->name, required_argument, NULL, FIRST_SETTING + (int)i};
    }
    command_line given = {0};
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        if (flag >= FIRST_SETTING) {
            given.settings = grow(given.settings, given.count, sizeof *given.settings);
            given.settings[given.count++] =
                (given_setting){setting_at((size_t)flag - FIRST_SETTING), optarg};
        } else if (flag == 'c') {
            given.config = optarg;
        } else if (flag == 'k') {
            given.only_checks = true;
        } else if (flag == 't') {
            given.is_temporary = true;
        } else if (flag == 'b') {
            given.grant = optarg;
        } else if (flag == 'l') {
            given.start_log = optarg;
        } else if (flag == 'h') {
            print_help();
            exit(EXIT_SUCCESS);
        } else if (flag == 'v') {
            puts("hydra-node " HYDRA_VERSION);
            exit(EXIT_SUCCESS);
        } else {
            exit_with_usage_error(NULL);
        }
    }
    if (optind < argc) {
        exit_with_usage_error("it takes only flags; a token goes in a file, for --token-file");
    }
    return given;
}

static bool read_config(node_options *options, const char *chosen, hydra_status *status) {
    path usual;
    if (chosen) {
        return settings_read_file(options, chosen, status);
    }
    return hy_home_path(&usual, SETTINGS_FILE, status) &&
           (settings_read_file(options, usual.text, status) || status->code == HYDRA_NOT_FOUND);
}

static bool apply_flags(node_options *options, const command_line *given, hydra_status *status) {
    for (size_t i = 0; i < given->count; i++) {
        given_setting each = given->settings[i];
        if (!setting_apply(each.setting, options, each.value, status)) {
            return hydra_status_set(status, status->code, "--%s: %s", each.setting->name,
                                    status->message);
        }
    }
    return true;
}

/* `manager` and `listen` are one choice, so a flag for either overrules the file's. */
static bool settle_direction(node_options *options, const node_options *from_file,
                             hydra_status *status) {
    if (options->manager && options->listen) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "give --manager or --listen, not both");
    }
    if (options->manager || options->listen) {
        return true;
    }
    const char *manager = from_file->listen ? NULL : hy_current_address(NULL);
    manager = manager ? manager : from_file->manager;
    options->manager = manager ? copy_text(manager) : NULL;
    options->listen = from_file->listen ? copy_text(from_file->listen) : NULL;
    return true;
}

static bool settle_name(node_options *options, hydra_status *status) {
    if (options->name) {
        return true;
    }
    struct utsname machine = {0};
    uname(&machine);
    options->name = copy_bytes(machine.nodename, strcspn(machine.nodename, "."));
    return hy_name_check(options->name, status) ||
           hydra_status_set(status, status->code, "give a --name: %s", status->message);
}

static bool settle_options(node_options *options, const command_line *given, hydra_status *status) {
    if (!read_config(options, given->config, status) ||
        (given->grant && !grant_apply(given->grant, options, status))) {
        return false;
    }
    node_options direction = {.manager = options->manager, .listen = options->listen};
    options->manager = options->listen = NULL;
    bool ok = apply_flags(options, given, status) &&
              settle_direction(options, &direction, status) && settle_name(options, status) &&
              settings_complete(options, status);
    settings_free(&direction);
    return ok;
}

/* Tasks inherit the environment, and /proc shows the original even after unsetenv(). */
static char *take_token_from_environment(void) {
    char *value = getenv("HYDRA_TOKEN");
    char *token = value && value[0] ? copy_text(value) : NULL;
    if (value) {
        explicit_bzero(value, strlen(value));
        unsetenv("HYDRA_TOKEN");
    }
    return token;
}

int main(int argc, char **argv) {
    if (argc == 2 && !strcmp(argv[0], SUPERVISOR_NAME)) {
        return supervisor_run(argv[1]);
    }
    if (argc > 1 && !strcmp(argv[1], HELPER_FLAG)) {
        return helper_main(argc - 2, argv + 2);
    }
    command_line given = parse_flags(argc, argv);
    node_options options = settings_defaults();
    char *token = take_token_from_environment();
    if ((given.is_temporary || given.grant) && !given.only_checks) {
        hy_secret_free(token);
        token = given.grant ? borrowed_node_begin(given.start_log) : temporary_node_begin();
    }
    hydra_status status;
    options.token = token;
    bool is_settled = settle_options(&options, &given, &status) &&
                      (!given.only_checks || join_check(&options, &status));
    free(given.settings);
    if (!is_settled || given.only_checks) {
        settings_free(&options);
        hy_secret_free(token);
        if (!is_settled) {
            exit_with_usage_error(status.message);
        }
        return EXIT_SUCCESS;
    }
    options.start_log = given.start_log;
    options.is_temporary = given.is_temporary;

    daemon_prepare_process();
    restart_prepare(argc, argv);
    if (setenv("HYDRA_NODE", options.name, true) != 0) {
        out_of_memory();
    }
    bool ok = node_run(&options);
    hy_secret_free(options.token);
    settings_free(&options);
    return restart_if_due() && ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
