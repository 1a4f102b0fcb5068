/* hydractl unit new. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "hydractl/report.h"
#include "hydractl/template_files.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"

static const struct template {
    const char *kind;
    const char *shared_group;
    const char *file_to_edit;
    const char *how_to_run;
}
templates[] = {
    {"map", "c", "worker.c", "./deploy.sh && ./client"},
    {"pipe", "c", "worker.c", "./deploy.sh && ./client"},
    {"python", "", "task.py", "seq 5 | hydractl map -k --unit . -- venv/bin/python task.py"},
};

static bool belongs_to(const template_file *file, const struct template *template) {
    return !strcmp(file->group, template->kind) || !strcmp(file->group, template->shared_group);
}

/* Checked for all the files first, so that a refusal writes nothing. */
static bool check_room(const char *directory, const template_file *file, hydra_status *status) {
    path name;
    struct stat existing;
    return hy_path_format(&name, status, "%s/%s", directory, file->name) &&
           (lstat(name.text, &existing) != 0 ||
            hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                             "%s exists already: choose another directory", name.text));
}

static bool write_template(const struct template *template, const char *directory,
                           hydra_status *status) {
    bool ok = mkdir(directory, ACCESSPERMS) == 0 || errno == EEXIST ||
              hy_file_error(status, "create", directory);
    for (size_t i = 0; ok && template_files[i].group; i++) {
        ok = !belongs_to(&template_files[i], template) ||
             check_room(directory, &template_files[i], status);
    }
    for (size_t i = 0; ok && template_files[i].group; i++) {
        ok = !belongs_to(&template_files[i], template) ||
             template_file_write(&template_files[i], directory, status);
    }
    return ok;
}

static void say_how_to_run(const struct template *template, const char *directory) {
    report_note("wrote a %s unit in %s; your own code goes in %s", template->kind, directory,
                template->file_to_edit);
    if (directory[0] != '-' && directory[strspn(directory, PLAIN_CHARACTERS)] == '\0') {
        report_note("to run it: cd %s && %s", directory, template->how_to_run);
    } else {
        report_note("to run it, in that directory: %s", template->how_to_run);
    }
}

static exit_status run_unit_new(const invocation *invocation) {
    const char *kind = invocation->arguments[0];
    const char *directory = invocation->argument_count > 1 ? invocation->arguments[1] : kind;
    for (size_t i = 0; i < COUNT_OF(templates); i++) {
        if (strcmp(templates[i].kind, kind) != 0) {
            continue;
        }
        hydra_status status;
        if (!write_template(&templates[i], directory, &status)) {
            return report_status(&status);
        }
        say_how_to_run(&templates[i], directory);
        return EXIT_OK;
    }
    return report_usage(invocation, "there is no template \"%s\": choose map, pipe or python",
                        kind);
}

const command unit_new_command = {
    .name = "unit new",
    .summary = "Write a working unit to start from",
    .usage = "map|pipe|python [DIR]",
    .description =
        "map and pipe are C programs on the skeletons of those names. python is a task\n"
        "with a virtual environment. DIR is by default the template's name, and no file\n"
        "in it is replaced.",
    .example = "hydractl unit new map primes\ncd primes && ./deploy.sh && ./client",
    .min_arguments = 1,
    .max_arguments = 2,
    .run = run_unit_new,
};
