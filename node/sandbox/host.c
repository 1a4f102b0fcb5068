/* Finding out, as the node starts, whether it can sandbox. */
#include "node/sandbox/host.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "node/cache/layout.h"
#include "node/programs.h"
#include "node/sandbox/places.h"
#include "node/sandbox/sandbox.h"
#include "node/slots/cleanup.h"

#define TRIAL_SECONDS 30

/* ---- Secrets ---- */

/* Each is resolved now, while no task can have moved it. Outer ones must come first. */
static void hide(sandbox_host *host, const char *directory, const char *leaf) {
    char *name = format_text("%s%s%s", directory, leaf[0] ? "/" : "", leaf);
    char *real = realpath(name, NULL);
    for (size_t i = 0; real && i < host->secrets.count; i++) {
        if (path_lies_within(real, (const char *)host->secrets.words[i].data)) {
            free(real);
            real = NULL;
        }
    }
    if (real) {
        word_list_take(&host->secrets, real);
    }
    if (name[0] == '/') {
        word_list_take(&host->secret_names, name);
    } else {
        free(name);
    }
}

/* Any of the inner directories may be a link to a larger disk. */
static void find_secrets(sandbox_host *host, const node *node, const char *work_directory) {
    path home;
    if (hy_home_path(&home, NULL, NULL)) {
        hide(host, home.text, "");
        hide(host, home.text, MANAGER_DIRECTORY);
        hide(host, home.text, NODES_DIRECTORY);
    }
    hide(host, node->identity.directory.text, "");
    hide(host, node->identity.directory.text, CACHE_DIRECTORY);
    hide(host, node->identity.directory.text, KEEP_DIRECTORY);
    hide(host, work_directory, "");
    if (getenv("HOME")) {
        hide(host, getenv("HOME"), ".local/state/hydra");
    }
    if (node->options->token_file) {
        hide(host, node->options->token_file, "");
    }
}

/* ---- The trial ---- */

static bool run_trial(const sandbox_host *host, const char *directory, hydra_status *status) {
    Hydra__V1__Sandbox grants = HYDRA__V1__SANDBOX__INIT;
    Hydra__Node__Confinement confinement = sandbox_host_confine(host, &grants);
    ProtobufCBinaryData words[] = {text_as_bytes("/bin/sh"), text_as_bytes("/dev/null")};
    Hydra__V1__Process process = HYDRA__V1__PROCESS__INIT;
    process.arguments = words;
    process.n_arguments = COUNT_OF(words);
    Hydra__Node__Order order = HYDRA__NODE__ORDER__INIT;
    order.process = &process;
    order.confinement = &confinement;
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    sandbox_plan plan = {.order = &order,
                         .files = directory,
                         .temporary = directory,
                         .output = nowhere,
                         .error_output = nowhere};
    sandbox_ending ending;
    return sandbox_run(&plan, &ending, status) &&
           ((ending.start_error == 0 && ending.state == 0) ||
            hydra_status_set(status, HYDRA_FAILED_PRECONDITION, "/bin/sh fails in a sandbox"));
}

/* In a child, so that the daemon keeps none of its memory and cannot hang. */
static void try_sandbox(sandbox_host *host, const char *work_directory) {
    hydra_status *verdict =
        mmap(NULL, sizeof *verdict, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (verdict == MAP_FAILED) {
        out_of_memory();
    }
    hydra_status_set(verdict, HYDRA_UNAVAILABLE, "a trial of bubblewrap did not finish");
    char *directory = format_text("%s/trial", work_directory);
    pid_t child = fork();
    if (child == 0) {
        alarm(TRIAL_SECONDS);
        if (run_trial(host, directory, verdict)) {
            *verdict = (hydra_status){0};
        }
        _exit(EXIT_SUCCESS);
    }
    if (child > 0) {
        waitpid(child, NULL, 0);
    }
    host->problem.code = verdict->code;
    escape_text(verdict->message, host->problem.message, sizeof host->problem.message);
    munmap(verdict, sizeof *verdict);
    remove_tree(directory);
    free(directory);
}

static void examine(sandbox_host *host, const char *work_directory) {
    host->bubblewrap = program_on_path("bwrap");
    if (host->bubblewrap) {
        try_sandbox(host, work_directory);
    } else {
        hydra_status_set(&host->problem, HYDRA_NOT_FOUND, "bubblewrap is not installed");
    }
}

/* ---- The interface ---- */

bool sandbox_host_try(char **arguments, hydra_status *verdict) {
    sandbox_host *host = allocate(1, sizeof *host);
    examine(host, arguments[0]);
    *verdict = host->problem;
    sandbox_host_destroy(host);
    return verdict->code == HYDRA_OK;
}

sandbox_host *sandbox_host_create(const node *node, const char *work_directory) {
    sandbox_host *host = allocate(1, sizeof *host);
    if (node->options->is_temporary) {
        host->problem.code = HYDRA_FAILED_PRECONDITION; /* it runs only its owner's own job */
        return host;
    }
    find_secrets(host, node, work_directory);
    examine(host, work_directory);
    if (host->problem.code == HYDRA_OK) {
        log_info("running users' tasks in a sandbox");
    } else {
        log_warning("taking only administrators' tasks, for want of a sandbox: %s",
                    host->problem.message);
    }
    return host;
}

void sandbox_host_destroy(sandbox_host *host) {
    if (host) {
        word_list_free(&host->secrets);
        word_list_free(&host->secret_names);
        free(host->bubblewrap);
        free(host);
    }
}

Hydra__Node__Confinement sandbox_host_confine(const sandbox_host *host,
                                              const Hydra__V1__Sandbox *grants) {
    Hydra__Node__Confinement confinement = HYDRA__NODE__CONFINEMENT__INIT;
    confinement.grants = (Hydra__V1__Sandbox *)grants;
    confinement.bubblewrap = text_as_bytes(host->bubblewrap);
    confinement.secrets = host->secrets.words;
    confinement.n_secrets = host->secrets.count;
    confinement.secret_names = host->secret_names.words;
    confinement.n_secret_names = host->secret_names.count;
    return confinement;
}
