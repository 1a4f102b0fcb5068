/*
 * Runs one of a batch driver's commands, and prints what the driver makes of the reply:
 *   batch_probe SYSTEM submit|try|list|cancel|idle NAME_OR_ID CPUS MIB SECONDS [EXTRA...] <SCRIPT
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "manager/batch/drivers/driver.h"

#define DECIMAL 10
#define MIB_BITS 20
#define TEXT_SIZE 65536

enum {
    SYSTEM = 1,
    ACTION,
    NAME,
    CPUS,
    MEMORY_MIB,
    SECONDS,
    FIRST_EXTRA
};

static const char *read_text(int file, char text[TEXT_SIZE]) {
    ssize_t size = pread(file, text, TEXT_SIZE - 1, 0);
    text[size < 0 ? 0 : size] = '\0';
    return text;
}

static batch_reply run(batch_command command) {
    static char output[TEXT_SIZE];
    static char errors[TEXT_SIZE];
    int files[STDERR_FILENO + 1];
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        files[i] = memfd_create("stream", MFD_CLOEXEC);
    }
    dprintf(files[STDIN_FILENO], "%s", command.input ? command.input : "");
    lseek(files[STDIN_FILENO], 0, SEEK_SET);
    pid_t child = fork();
    if (child == 0) {
        for (size_t i = 0; i < COUNT_OF(files); i++) {
            dup2(files[i], (int)i);
        }
        execvp(command.argv[0], command.argv);
        perror(command.argv[0]);
        _exit(EXIT_FAILURE);
    }
    int ending = -1;
    waitpid(child, &ending, 0);
    batch_command_free(&command);
    return (batch_reply){ending, read_text(files[STDOUT_FILENO], output),
                         read_text(files[STDERR_FILENO], errors)};
}

static bool submit(const batch_driver *driver, const batch_request *request, hydra_status *status) {
    batch_reply reply = run(batch_submit(driver, request));
    char id[BATCH_ID_SIZE];
    return batch_read_id(driver, &reply, id, status) && puts(id) >= 0;
}

static bool list(const batch_driver *driver, const batch_request *request, hydra_status *status) {
    static const char *const states[] = {"queued", "running", "stuck"};
    batch_reply reply = run(batch_list(driver, request));
    batch_jobs jobs;
    bool succeeded = batch_read_jobs(driver, &reply, &jobs, status);
    for (size_t i = 0; i < jobs.count; i++) {
        const batch_job *job = &jobs.items[i];
        printf("%s\t%s\t%s\t%s\n", job->id, job->name, states[job->state], job->reason);
    }
    free(jobs.items);
    return succeeded;
}

static bool idle(const batch_driver *driver, const batch_request *request, hydra_status *status) {
    batch_reply reply = run(batch_idle(driver, request));
    uint64_t cpus = 0;
    return batch_read_idle(driver, request, &reply, &cpus, status) &&
           printf("%" PRIu64 "\n", cpus) > 0;
}

static bool act(const batch_driver *driver, const char *action, const batch_request *request,
                hydra_status *status) {
    if (strcmp(action, "submit") == 0) {
        return submit(driver, request, status);
    }
    if (strcmp(action, "list") == 0) {
        return list(driver, request, status);
    }
    if (strcmp(action, "idle") == 0) {
        return idle(driver, request, status);
    }
    batch_reply reply =
        run(strcmp(action, "try") == 0 ? batch_try_submit(driver, request)
                                       : batch_cancel(driver, request, request->name));
    return batch_read_success(&reply, status);
}

int main(int argc, char **argv) {
    if (argc < FIRST_EXTRA || !batch_driver_find(argv[SYSTEM])) {
        fputs("batch_probe: see its source for the arguments\n", stderr);
        return EXIT_FAILURE;
    }
    static char script[TEXT_SIZE];
    script[fread(script, 1, sizeof script - 1, stdin)] = '\0';
    batch_request request = {
        .name = argv[NAME],
        .cpus = (uint32_t)strtoul(argv[CPUS], NULL, DECIMAL),
        .memory_bytes = strtoull(argv[MEMORY_MIB], NULL, DECIMAL) << MIB_BITS,
        .time_limit_seconds = strtoull(argv[SECONDS], NULL, DECIMAL),
        .extra_arguments = argv + FIRST_EXTRA,
        .extra_argument_count = (size_t)(argc - FIRST_EXTRA),
        .script = script,
    };
    hydra_status status;
    if (!act(batch_driver_find(argv[SYSTEM]), argv[ACTION], &request, &status)) {
        fprintf(stderr, "%s\n", status.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
