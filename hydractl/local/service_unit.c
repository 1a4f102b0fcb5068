/* The daemons' systemd units. The Debian packages take theirs from here too. */
#include "hydractl/local/service_unit.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/memory.h"

#define PACKAGED_UNITS "/lib/systemd/system/"
#define SYSTEM_UNITS "/etc/systemd/system/"
#define PLAIN_PUNCTUATION "/-_.,:=+"

static bool is_packaged(const char *name) {
    path unit;
    return hy_path_format(&unit, NULL, PACKAGED_UNITS "%s.service", name) &&
           access(unit.text, F_OK) == 0;
}

static bool locate_for_system(service *service, hydra_status *status) {
    service->is_packaged = is_packaged(service->name);
    return hy_path_format(&service->home, status, SYSTEM_HOME_PREFIX "%s",
                          service->is_node ? "node" : "manager") &&
           hy_path_format(&service->token_file, status, SYSTEM_CONFIGURATION "/node.token") &&
           hy_path_format(&service->file, status, SYSTEM_UNITS "%s.service%s", service->name,
                          service->is_packaged ? ".d/hydractl.conf" : "");
}

static bool locate_for_user(service *service, hydra_status *status) {
    const char *configuration = getenv("XDG_CONFIG_HOME");
    bool is_chosen = configuration && configuration[0] == '/';
    const char *base = is_chosen ? configuration : getenv("HOME");
    if (!base || base[0] != '/') {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "there is no place for a user's unit: set HOME");
    }
    return hy_home_path(&service->home, NULL, status) &&
           hy_home_path(&service->token_file, "service.token", status) &&
           hy_path_format(&service->file, status, "%s%s/systemd/user/%s.service", base,
                          is_chosen ? "" : "/.config", service->name);
}

bool service_locate(service *service, bool is_node, bool is_system, hydra_status *status) {
    *service = (struct service){
        .is_node = is_node,
        .is_system = is_system,
        .name = is_node ? "hydra-node" : "hydra-manager",
    };
    return is_system ? locate_for_system(service, status) : locate_for_user(service, status);
}

/* ---- The text ---- */

static bool is_plain(const char *word) {
    const char *rest = word;
    while (*rest && (isalnum((unsigned char)*rest) || strchr(PLAIN_PUNCTUATION, *rest))) {
        rest++;
    }
    return word[0] && !*rest;
}

/* systemd expands % everywhere, and $ in a command's arguments. */
static void print_word(FILE *stream, const char *word, bool is_argument) {
    if (is_plain(word)) {
        fputs(word, stream);
        return;
    }
    fputc('"', stream);
    for (const unsigned char *each = (const unsigned char *)word; *each; each++) {
        if (*each == '%' || *each == '\\' || (*each == '$' && is_argument)) {
            fprintf(stream, "%c%c", *each, *each);
        } else if (*each == '"' || !isascii(*each) || iscntrl(*each)) {
            fprintf(stream, "\\x%02x", *each);
        } else {
            fputc(*each, stream);
        }
    }
    fputc('"', stream);
}

static void print_argument(FILE *stream, const char *word) {
    fputc(' ', stream);
    print_word(stream, word, true);
}

static void print_command(FILE *stream, const service *service, const char *program,
                          const char *manager, char *const *flags) {
    fputs("ExecStart=", stream);
    print_word(stream, program, false);
    if (service->is_node && service->is_system) {
        fputs(" --config " SYSTEM_CONFIGURATION "/node.ini", stream);
    }
    if (service->is_node) {
        print_argument(stream, "--token-file");
        print_argument(stream, service->token_file.text);
    }
    if (service->is_node && manager) {
        print_argument(stream, "--manager");
        print_argument(stream, manager);
    }
    for (; *flags; flags++) {
        print_argument(stream, *flags);
    }
    fputc('\n', stream);
}

static void print_opening(FILE *stream, const service *service) {
    fprintf(stream, "[Unit]\nDescription=Hydra cluster %s\nDocumentation=man:%s(1)\n",
            service->is_node ? "node" : "manager", service->name);
    if (service->is_system) {
        fputs("Wants=network-online.target\nAfter=network-online.target avahi-daemon.service\n",
              stream);
    }
    fputs("\n[Service]\nType=notify\n", stream);
}

static void print_closing(FILE *stream, const service *service) {
    char *home = format_text("HYDRA_HOME=%s", service->home.text);
    fputs("Environment=", stream);
    print_word(stream, home, false);
    free(home);
    fputs("\nRestart=on-failure\nRestartSec=5\nRestartPreventExitStatus=2\nKillMode=mixed\n",
          stream);
    if (service->is_system) {
        fprintf(stream, "User=%s\nStateDirectory=%s\nStateDirectoryMode=0700\n", service->name,
                service->name);
    }
    if (service->is_node) {
        fputs("# Lets the tasks finish, and then runs the program that is on disk.\n"
              "ExecReload=/bin/sh -c 'kill -USR2 $MAINPID'\n"
              "# The node limits each task's memory, and outlives a task that runs out.\n"
              "Delegate=yes\nOOMPolicy=continue\nTasksMax=infinity\n",
              stream);
    } else if (service->is_system) {
        fputs("ProtectSystem=full\n", stream);
    }
    fprintf(stream, "\n[Install]\nWantedBy=%s.target\n",
            service->is_system ? "multi-user" : "default");
}

char *service_unit_text(const service *service, const char *manager, char *const *flags,
                        hydra_status *status) {
    path program;
    if (hy_program_path(service->name).text[0] != '/' ||
        !realpath(hy_program_path(service->name).text, program.text)) {
        hydra_status_set(status, HYDRA_NOT_FOUND, "cannot find %s: install it beside hydractl",
                         service->name);
        return NULL;
    }
    char *text = NULL;
    size_t size = 0;
    FILE *stream = must(open_memstream(&text, &size));
    fputs(UNIT_MARK, stream);
    if (service->is_packaged) {
        fputs("[Service]\nExecStart=\n", stream);
        print_command(stream, service, program.text, manager, flags);
    } else {
        print_opening(stream, service);
        print_command(stream, service, program.text, manager, flags);
        print_closing(stream, service);
    }
    if (fclose(stream) != 0) {
        out_of_memory();
    }
    return text;
}
