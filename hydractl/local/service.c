/* hydractl service install, service remove and service show. */
#include <errno.h>
#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/token.h"
#include "hydractl/local/local_nodes.h"
#include "hydractl/local/service_unit.h"
#include "hydractl/report.h"

#define PUBLIC_FILE_MODE 0644
#define PUBLIC_DIRECTORY_MODE 0755
#define USER_MANAGER_TRIES 300
#define USER_MANAGER_PAUSE_US 100000

#define RUN(...) run_program((const char *[]){__VA_ARGS__, NULL})
#define SYSTEMCTL(service, ...) RUN("systemctl", scope_of(service), "--quiet", __VA_ARGS__)

/* The program says for itself what went wrong. */
static bool run_program(const char **words) {
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO)) {
        out_of_memory();
    }
    pid_t child;
    int error = posix_spawnp(&child, words[0], &actions, NULL, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error) {
        report_note("cannot run %s: %s", words[0], strerror(error));
        return false;
    }
    int ending;
    return waitpid(child, &ending, 0) == child && ending == 0;
}

static const char *scope_of(const service *service) {
    return service->is_system ? "--system" : "--user";
}

static exit_status choose_service(const invocation *invocation, bool is_system, service *service) {
    const char *role = invocation->arguments[0];
    bool is_node = !strcmp(role, "node");
    hydra_status status;
    if (!service_locate(service, is_node, is_system, &status)) {
        return report_status(&status);
    }
    if (!strcmp(role, "manager") &&
        (flag_given(invocation, "token-file") || flag_given(invocation, "manager"))) {
        return report_usage(invocation, "--token-file and --manager are for a node");
    }
    return is_node || !strcmp(role, "manager")
               ? EXIT_OK
               : report_usage(invocation, "the service is manager or node, not \"%s\"", role);
}

static bool reach_systemd(const service *service, hydra_status *status) {
    if (access("/run/systemd/system", F_OK) != 0) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "systemd does not run this machine: have its own init run %s, "
                                "which stays in the foreground",
                                service->name);
    }
    path runtime; /* which su and sudo do not set */
    return service->is_system ||
           (hy_path_format(&runtime, status, "/run/user/%u", (unsigned)getuid()) &&
            setenv("XDG_RUNTIME_DIR", runtime.text, false) == 0);
}

/* Gives the file's text for free(), or NULL if there is none. It fails if the file is not ours. */
static bool read_own_file(const service *service, char **text, hydra_status *status) {
    *text = hy_file_read(service->file.text, status);
    if (!*text) {
        return status->code == HYDRA_NOT_FOUND;
    }
    return !strncmp(*text, UNIT_MARK, strlen(UNIT_MARK)) ||
           hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                            "hydractl did not write %s: move it away first", service->file.text);
}

static bool write_public_file(const char *name, const char *text, hydra_status *status) {
    char *copy = copy_text(name);
    const char *directory = dirname(copy);
    bool ok = (access(directory, F_OK) == 0 || (hy_directory_create(directory, status) &&
                                                chmod(directory, PUBLIC_DIRECTORY_MODE) == 0)) &&
              hy_file_replace(name, text, status) &&
              (chmod(name, PUBLIC_FILE_MODE) == 0 || hy_file_error(status, "share", name));
    free(copy);
    return ok;
}

/* ---- What a service needs first ---- */

static bool prepare_system(const service *service, hydra_status *status) {
    static const char *const device_groups[] = {"kvm", "render", "video"};
    static const char settings[] = SYSTEM_CONFIGURATION "/node.ini";
    if (!getpwnam(service->name) &&
        !RUN("useradd", "--system", "--user-group", "--no-create-home", "--home-dir",
             service->home.text, "--shell", "/usr/sbin/nologin", service->name)) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "cannot add the system account %s: add it yourself", service->name);
    }
    for (size_t i = 0; service->is_node && i < COUNT_OF(device_groups); i++) {
        if (getgrnam(device_groups[i])) {
            RUN("usermod", "--append", "--groups", device_groups[i], service->name);
        }
    }
    return !service->is_node || access(settings, F_OK) == 0 ||
           write_public_file(settings, "# The flags of hydra-node, as KEY = VALUE.\n", status);
}

/* Lingering starts a user's systemd at boot, and now if it is not running. */
static bool prepare_user(const service *service, hydra_status *status) {
    const struct passwd *account = getpwuid(getuid());
    path lingering;
    path socket;
    if (!account) {
        return hydra_status_set(status, HYDRA_NOT_FOUND, "this user has no account's name");
    }
    if (!hy_path_format(&lingering, status, "/var/lib/systemd/linger/%s", account->pw_name) ||
        !hy_path_format(&socket, status, "%s/systemd/private", getenv("XDG_RUNTIME_DIR"))) {
        return false;
    }
    if (access(lingering.text, F_OK) != 0 && !RUN("loginctl", "enable-linger", account->pw_name)) {
        return hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                                "the service would end when you log out: first run \"sudo loginctl "
                                "enable-linger %s\"",
                                account->pw_name);
    }
    for (int i = 0; i < USER_MANAGER_TRIES && access(socket.text, F_OK) != 0; i++) {
        usleep(USER_MANAGER_PAUSE_US);
    }
    return hy_directory_create(service->home.text, status);
}

static bool has_joined(const service *service) {
    words nodes = local_nodes_list(service->home.text);
    bool has_any = nodes.count > 0;
    words_free(&nodes);
    return has_any;
}

static bool hand_over_token(const service *service, const char *file, hydra_status *status) {
    if (!file) {
        return has_joined(service) ||
               hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "this node has not joined a cluster: run \"hydractl token > "
                                "node.token\" on the manager's machine, and pass that file to "
                                "--token-file");
    }
    token token;
    const char *copy = service->token_file.text;
    bool ok = hy_token_read(&token, file, status) && hy_token_write(&token, copy, status);
    explicit_bzero(&token, sizeof token);
    const struct passwd *account = service->is_system ? getpwnam(service->name) : NULL;
    return ok && (!account || lchown(copy, account->pw_uid, account->pw_gid) == 0 ||
                  hy_file_error(status, "hand over", copy));
}

/* ---- service install ---- */

static void put_back(const service *service, const char *previous, bool was_running) {
    hydra_status status;
    SYSTEMCTL(service, "stop", service->name);
    if (!previous) {
        unlink(service->file.text);
    } else if (!write_public_file(service->file.text, previous, &status)) {
        report_status(&status);
    }
    if (SYSTEMCTL(service, "daemon-reload") && was_running) {
        SYSTEMCTL(service, "start", service->name);
    }
}

/* A daemon counts as started once it listens or has joined, so the token has then done its job. */
static exit_status start(const service *service, const char *text, const char *previous) {
    hydra_status status;
    bool was_running = SYSTEMCTL(service, "is-active", service->name);
    bool is_written = write_public_file(service->file.text, text, &status);
    bool has_started = is_written && SYSTEMCTL(service, "daemon-reload") &&
                       SYSTEMCTL(service, "restart", service->name) &&
                       SYSTEMCTL(service, "enable", service->name);
    if (service->is_node) {
        unlink(service->token_file.text);
    }
    if (!is_written) {
        return report_status(&status);
    }
    if (!has_started) {
        RUN("journalctl", scope_of(service), "--quiet", "--no-pager", "--lines=8", "--output=cat",
            "--unit", service->name);
        put_back(service, previous, was_running);
        return report_failure("%s did not start, so the service is as it was before",
                              service->name);
    }
    report_note("%s runs, and will start at boot. Its state is in %s, and \"journalctl %s--unit "
                "%s\" shows its log",
                service->name, service->home.text, service->is_system ? "" : "--user ",
                service->name);
    return EXIT_OK;
}

static exit_status run_install(const invocation *invocation) {
    service service;
    exit_status result = choose_service(invocation, geteuid() == 0, &service);
    if (result != EXIT_OK) {
        return result;
    }
    hydra_status status;
    char *previous = NULL;
    char *text = service_unit_text(&service, flag_value(invocation, "manager"),
                                   invocation->arguments + 1, &status);
    bool is_ready =
        text && reach_systemd(&service, &status) && read_own_file(&service, &previous, &status) &&
        (service.is_system ? prepare_system(&service, &status) : prepare_user(&service, &status)) &&
        (!service.is_node ||
         hand_over_token(&service, flag_value(invocation, "token-file"), &status));
    result = is_ready ? start(&service, text, previous) : report_status(&status);
    free(previous);
    free(text);
    return result;
}

const command service_install_command = {
    .name = "service install",
    .summary = "Start a manager or a node now and at every boot, with systemd",
    .usage = "manager|node [--token-file FILE] [-- DAEMON-FLAGS]",
    .description =
        "For root it is a system service with an account of its own. For anyone else it\n"
        "is a lingering user service on their $HYDRA_HOME. A node needs --token-file the\n"
        "first time. Run again, it replaces the flags and restarts the daemon at once.",
    .example = "sudo hydractl service install manager\n"
               "sudo hydractl service install node --token-file node.token -- --cpus 6",
    .min_arguments = 1,
    .max_arguments = ANY_NUMBER,
    .run = run_install,
};

/* ---- service remove ---- */

static exit_status remove_service(const service *service, bool has_file) {
    if (!has_file && !service->is_packaged) {
        return report_failure("%s is not installed as a %s", service->name,
                              service->is_system ? "system service"
                                                 : "service of yours (for the system's, use sudo)");
    }
    if (!SYSTEMCTL(service, "disable", "--now", service->name)) {
        return report_failure("cannot stop %s", service->name);
    }
    if (has_file && unlink(service->file.text) != 0) {
        return report_failure("cannot remove %s: %s", service->file.text, strerror(errno));
    }
    report_note("%s has stopped, and will not start at boot. Its state stays in %s", service->name,
                service->home.text);
    return SYSTEMCTL(service, "daemon-reload") ? EXIT_OK : EXIT_FAILED;
}

static exit_status run_remove(const invocation *invocation) {
    service service;
    exit_status result = choose_service(invocation, geteuid() == 0, &service);
    if (result != EXIT_OK) {
        return result;
    }
    hydra_status status;
    char *text = NULL;
    result = reach_systemd(&service, &status) && read_own_file(&service, &text, &status)
                 ? remove_service(&service, text != NULL)
                 : report_status(&status);
    free(text);
    return result;
}

const command service_remove_command = {
    .name = "service remove",
    .summary = "Stop a manager's or a node's service for good, and keep its state",
    .usage = "manager|node",
    .example = "sudo hydractl service remove node",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_remove,
};

/* ---- service show ---- */

static exit_status run_show(const invocation *invocation) {
    service service;
    exit_status result = choose_service(invocation, !flag_given(invocation, "user"), &service);
    if (result != EXIT_OK) {
        return result;
    }
    service.is_packaged = false;
    hydra_status status;
    char *text = service_unit_text(&service, flag_value(invocation, "manager"),
                                   invocation->arguments + 1, &status);
    if (!text) {
        return report_status(&status);
    }
    fputs(text + strlen(UNIT_MARK), stdout);
    free(text);
    return EXIT_OK;
}

const command service_show_command = {
    .name = "service show",
    .summary = "Print the systemd unit for a manager or a node, and change nothing",
    .usage = "manager|node [--user] [-- DAEMON-FLAGS]",
    .example = "hydractl service show node -- --cpus 6",
    .flags = (const flag[]){{"user", 0, NULL, "a user's unit, not the system's"}, {0}},
    .min_arguments = 1,
    .max_arguments = ANY_NUMBER,
    .run = run_show,
};
