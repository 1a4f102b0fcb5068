/* Starting one rank's process. */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "node/ranks/launcher/private.h"
#include "node/sandbox/places.h"
#include "node/slots/launch.h"

#define PRELOAD_PREFIX "LD_PRELOAD="

/* For free(). NULL if there is none. */
static char *find_preload(const Hydra__V1__Process *process) {
    size_t length = strlen(PRELOAD_PREFIX);
    for (size_t i = process->n_environment; i-- > 0;) {
        ProtobufCBinaryData pair = process->environment[i];
        if (pair.len >= length && !memcmp(pair.data, PRELOAD_PREFIX, length)) {
            return copy_bytes(pair.data + length, pair.len - length);
        }
    }
    const char *inherited = getenv("LD_PRELOAD");
    return inherited ? copy_text(inherited) : NULL;
}

/* Hydra's library goes after the user's own. For free(). */
static char *make_preload(const launcher *launcher, const Hydra__V1__Process *process) {
    char *own = find_preload(process);
    char *preload = format_text("%s%s/proc/%d/fd/%d", own ? own : "", own && own[0] ? ":" : "",
                                (int)getpid(), launcher->progress_library);
    free(own);
    return preload;
}

/* The last two are those that MPICH's own mpiexec sets. */
static word_list make_environment(const launched_rank *rank, const Hydra__V1__Process *process,
                                  int socket) {
    const launcher *launcher = rank->launcher;
    word_list pairs = {0};
    for (size_t i = 0; i < process->n_environment; i++) {
        word_list_take(&pairs,
                       copy_bytes(process->environment[i].data, process->environment[i].len));
    }
    word_list_take(&pairs, format_text("PMI_FD=%d", socket));
    word_list_take(&pairs, format_text("PMI_RANK=%d", rank->number));
    word_list_take(&pairs, format_text("PMI_SIZE=%zu", launcher->muster->gang->n_node_of_rank));
    word_list_take(&pairs, format_text("MPI_LOCALRANKID=%td", rank - launcher->ranks));
    word_list_take(&pairs, format_text("MPI_LOCALNRANKS=%zu", launcher->count));
    return pairs;
}

static bool add_recording(const launched_rank *rank, const char *preload, word_list *pairs,
                          hydra_status *status) {
    const recording_supplies *supplies =
        recording_add_rank(rank->launcher->recording, rank->number, preload, status);
    if (!supplies) {
        return false;
    }
    for (char *const *pair = supplies->variables; *pair; pair++) {
        word_list_take(pairs, copy_text(*pair));
    }
    return true;
}

/* Only as much of an order as explains a program that does not run. */
static pid_t run_program(const Hydra__Node__Muster *muster, Hydra__V1__Process process,
                         const word_list *pairs, const rank_plan *plan, hydra_status *status) {
    process.environment = pairs->words;
    process.n_environment = pairs->count;
    Hydra__Node__Confinement confinement = HYDRA__NODE__CONFINEMENT__INIT;
    Hydra__Node__Order order = HYDRA__NODE__ORDER__INIT;
    order.process = &process;
    order.confinement = muster->is_sandboxed ? &confinement : NULL;
    order.unit_directory = text_as_bytes(muster->has_unit ? INNER_UNIT : "");
    return launch_rank(&order, plan, status);
}

static bool start_with_socket(launched_rank *rank, const Hydra__V1__Process *process,
                              const int *pipes, int socket, hydra_status *status) {
    const launcher *launcher = rank->launcher;
    rank_plan plan = {.streams = {pipes[SLOT_OUTPUT], pipes[SLOT_ERROR_OUTPUT], -1, -1},
                      .pmi_socket = socket,
                      .descriptor_limit = launcher->descriptor_limit,
                      .starts_stopped = launcher->muster->gang->is_debugged};
    word_list pairs = make_environment(rank, process, socket);
    char *preload = make_preload(launcher, process);
    word_list_take(&pairs, format_text(PRELOAD_PREFIX "%s", preload));
    if (!launcher->recording || add_recording(rank, preload, &pairs, status)) {
        pid_t started = run_program(launcher->muster, *process, &pairs, &plan, status);
        rank->process = started > 0 ? started : 0;
    }
    free(preload);
    word_list_free(&pairs);
    return rank->process != 0;
}

bool rank_start(launched_rank *rank, const Hydra__V1__Process *process, hydra_status *status) {
    launcher *launcher = rank->launcher;
    const int *pipes = launcher->pipes + PIPES_PER_RANK * (rank - launcher->ranks);
    int ends[2];
    bool ok = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ||
              hy_file_error(status, "create", "a socket");
    if (ok) {
        rank->request =
            must(event_new(launcher->base, ends[0], EV_READ | EV_PERSIST, ranks_on_request, rank));
        event_add(rank->request, NULL);
        ok = start_with_socket(rank, process, pipes, ends[1], status);
        close(ends[1]);
    }
    for (int i = 0; i < PIPES_PER_RANK; i++) {
        close(pipes[i]);
    }
    return ok;
}
