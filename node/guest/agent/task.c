/* Running a unit's deploy.sh and then the task, and sending back what they did. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "node/guest/agent/agent.h"
#include "node/guest/wire/entries.h"

#define BUILD_LOG GUEST_HOME "/deploy.log"
#define BUILD_LOG_BYTES 4096
#define SCRIPT "./deploy.sh"
#define CANNOT_RUN_STATUS 127
#define STATISTIC_SIZE 128

static bool send_now(frame frame, void *context) {
    agent *agent = context;
    queue_add_frame(&agent->outgoing, frame);
    while (!queue_has_room(&agent->outgoing)) {
        poll(&(struct pollfd){.fd = agent->port, .events = POLLOUT}, 1, -1);
        queue_write(&agent->outgoing, agent->port);
    }
    return true;
}

/* ---- Starting ---- */

static void become(char **arguments, int output, int error_output) {
    sigset_t none;
    sigemptyset(&none);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (setsid() >= 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0 && chdir(GUEST_TASK) == 0 &&
        dup2(nothing, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(error_output, STDERR_FILENO) >= 0) {
        execvp(arguments[0], arguments);
    }
}

/* Returns 0, or why the program could not be run. */
static int spawn(agent *agent, char **arguments, int output, int error_output) {
    int news[2];
    require(pipe2(news, O_CLOEXEC) == 0 && (agent->child = fork()) >= 0, "start", arguments[0]);
    if (agent->child == 0) {
        become(arguments, output, error_output);
        _exit(write(news[1], &errno, sizeof errno) > 0 ? CANNOT_RUN_STATUS : EXIT_FAILURE);
    }
    close(news[1]);
    int error;
    bool has_failed = read(news[0], &error, sizeof error) == sizeof error;
    close(news[0]);
    return has_failed ? error : 0;
}

void task_build(agent *agent) {
    int log = open(BUILD_LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    require(log >= 0, "create", BUILD_LOG);
    agent->is_building = true;
    int error = spawn(agent, (char *[]){SCRIPT, NULL}, log, log);
    if (error) {
        dprintf(log, "cannot run deploy.sh: %s\n",
                error == ENOENT ? "the interpreter on its \"#!\" line is not in the image"
                                : strerror(error));
    }
    close(log);
}

void task_start(agent *agent) {
    int ends[STREAM_COUNT][2];
    for (int i = 0; i < STREAM_COUNT; i++) {
        require(pipe2(ends[i], O_CLOEXEC) == 0, "create", "a pipe");
        agent->streams[i] = ends[i][0];
    }
    int error = spawn(agent, agent->arguments.strings, ends[0][1], ends[1][1]);
    close(ends[0][1]);
    close(ends[1][1]);
    if (error) {
        agent->child = 0;
        send_now((frame){.kind = FRAME_CANNOT_RUN, .number = (uint32_t)error}, agent);
    }
}

bool task_relay(agent *agent, int stream) {
    char piece[FRAME_PIECE_BYTES];
    ssize_t size = read(agent->streams[stream], piece, sizeof piece);
    if (size > 0) {
        frame_kind kind = stream == 0 ? FRAME_OUTPUT : FRAME_ERROR_OUTPUT;
        queue_add_frame(&agent->outgoing, (frame){kind, 0, piece, (size_t)size});
    } else {
        close(agent->streams[stream]);
        agent->streams[stream] = -1;
    }
    return size > 0;
}

/* ---- Ending ---- */

static void send_end_of_build_log(agent *agent) {
    char text[BUILD_LOG_BYTES];
    int log = open(BUILD_LOG, O_RDONLY | O_CLOEXEC);
    if (log >= 0) {
        lseek(log, -(off_t)sizeof text, SEEK_END);
        ssize_t size = read(log, text, sizeof text);
        send_now((frame){FRAME_ERROR_OUTPUT, 0, text, size > 0 ? (size_t)size : 0}, agent);
        close(log);
    }
}

static bool has_run_out_of_memory(void) {
    FILE *statistics = fopen("/proc/vmstat", "re");
    char line[STATISTIC_SIZE];
    bool has_killed = false;
    while (statistics && fgets(line, sizeof line, statistics)) {
        has_killed |=
            !strncmp(line, "oom_kill ", strlen("oom_kill ")) && strcmp(line, "oom_kill 0\n") != 0;
    }
    if (statistics) {
        fclose(statistics);
    }
    return has_killed;
}

static entry_choice choose_output(const char *name, void *context) {
    const string_list *globs = &((agent *)context)->globs;
    entry_choice best = ENTRY_UNWANTED;
    for (size_t i = 0; i < globs->count; i++) {
        entry_choice choice = entries_match(globs->strings[i], name);
        best = choice > best ? choice : best;
    }
    return best;
}

static void send_remainder(agent *agent) {
    for (int i = 0; i < STREAM_COUNT; i++) {
        while (agent->streams[i] >= 0 && task_relay(agent, i)) {
        }
    }
    entry_sender sender = {.send = send_now, .choose = choose_output, .context = agent};
    require(agent->globs.count == 0 || entries_send_tree(&sender, GUEST_TASK, ""), "read",
            "the task's output files");
}

void task_finish(agent *agent, int state) {
    kill(-1, SIGKILL);
    while (wait(NULL) > 0) {
    }
    frame_kind kind = agent->is_building ? FRAME_BUILD_ENDED : FRAME_ENDED;
    if (!agent->is_building) {
        send_remainder(agent);
    } else if (state != 0) {
        send_end_of_build_log(agent);
    }
    agent->child = 0;
    agent->is_building = false;
    kind = state != 0 && has_run_out_of_memory() ? FRAME_OUT_OF_MEMORY : kind;
    send_now((frame){.kind = kind, .number = (uint32_t)state}, agent);
}
