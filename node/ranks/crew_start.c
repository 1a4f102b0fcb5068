/* Starting a crew's launcher in a slot, and telling it of its ranks. */
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "node/helper.h"
#include "node/ranks/crew_private.h"
#include "node/sandbox/account.h"
#include "node/sandbox/host.h"
#include "node/sandbox/places.h"

/* The ends that are written to. */
typedef struct crew_pipes {
    int ranks[LINE_MAX_PIPES];
    size_t count;
    int files; /* or -1 */
} crew_pipes;

/* The lowest rank carries the output files. */
static bool open_pipes(const crew *crew, const Hydra__Node__Order *order, crew_pipes *pipes,
                       hydra_status *status) {
    account account = order->confinement ? account_choose(order->confinement) : (struct account){0};
    bool ok = true;
    for (size_t i = 0; ok && i < crew->count; i++) {
        int ends[SLOT_STREAM_COUNT] = {-1, -1, -1, -1};
        bool has_files = i == 0 && order->n_outputs > 0;
        ok = capture_open(crew->members[i].attempt, SLOT_FILES + has_files, ends, status);
        for (int stream = 0; stream < PIPES_PER_RANK && ends[stream] >= 0; stream++) {
            pipes->ranks[pipes->count++] = ends[stream];
            ok = ok && (account_give_pipe(&account, ends[stream]) ||
                        hy_file_error(status, "hand over", "a pipe"));
        }
        pipes->files = has_files ? ends[SLOT_FILES] : pipes->files;
    }
    return ok;
}

static void close_pipes(const crew_pipes *pipes) {
    for (size_t i = 0; i < pipes->count; i++) {
        close(pipes->ranks[i]);
    }
    if (pipes->files >= 0) {
        close(pipes->files);
    }
}

/* Whatever the launcher itself prints is the lowest rank's. */
static bool order_slot(crew *crew, const Hydra__Node__Order *order, const crew_pipes *pipes,
                       hydra_status *status) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return hy_file_error(status, "create", "a socket");
    }
    if (line_send_pipes(ends[0], pipes->ranks, pipes->count) ||
        hy_file_error(status, "hand over", "the ranks' pipes")) {
        const int streams[SLOT_STREAM_COUNT] = {
            pipes->ranks[SLOT_OUTPUT], pipes->ranks[SLOT_ERROR_OUTPUT], pipes->files, ends[1]};
        crew->slot = slots_run(crew->node->slots, order, streams, crew_on_slot_ended, crew, status);
    }
    close(ends[1]);
    if (!crew->slot) {
        close(ends[0]);
        return false;
    }
    line_options options = {&hydra__node__from_launcher__descriptor, crew_on_heard, crew_on_closed,
                            crew};
    crew->line = line_create(crew->node->loop.base, ends[0], &options);
    return true;
}

static void brief_launcher(const crew *crew, const Hydra__Node__Order *order) {
    Hydra__Node__Muster muster = HYDRA__NODE__MUSTER__INIT;
    muster.gang = crew->members[0].attempt->assignment->gang;
    muster.has_unit = order->unit_directory.len > 0;
    muster.is_sandboxed = order->confinement != NULL;
    Hydra__Node__ToLauncher message = HYDRA__NODE__TO_LAUNCHER__INIT;
    message.muster = &muster;
    line_send(crew->line, &message.base);

    Hydra__Node__Seat seat = HYDRA__NODE__SEAT__INIT;
    message.muster = NULL;
    message.seat = &seat;
    for (size_t i = 0; i < crew->count; i++) {
        attempt *attempt = crew->members[i].attempt;
        attempt_process own;
        attempt_process_make(&own, attempt, attempt->assignment, order);
        seat.process = &own.process;
        line_send(crew->line, &message.base);
        attempt_process_free(&own);
        attempt->slot = crew->slot;
        capture_regulate(attempt);
    }
}

static int64_t sum_memory_bytes(const crew *crew) {
    int64_t sum_bytes = 0;
    for (size_t i = 0; i < crew->count; i++) {
        int64_t own_bytes = crew->members[i].attempt->assignment->memory_bytes;
        if (own_bytes <= 0 || __builtin_add_overflow(sum_bytes, own_bytes, &sum_bytes)) {
            return 0;
        }
    }
    return sum_bytes;
}

/* The launcher gets none of the job's variables, which could steer it or its gdb. */
static bool start_launcher(crew *crew, Hydra__Node__Confinement *confinement,
                           hydra_status *status) {
    const attempt *lowest = crew->members[0].attempt;
    ProtobufCBinaryData words[] = {
        text_as_bytes(confinement ? INNER_LAUNCHER : "/proc/self/exe"),
        text_as_bytes(HELPER_FLAG),
        text_as_bytes(LAUNCHER_HELPER),
    };
    Hydra__V1__Process process = *lowest->assignment->process;
    process.arguments = words;
    process.n_arguments = COUNT_OF(words);
    process.n_environment = 0;

    Hydra__Node__Order order = HYDRA__NODE__ORDER__INIT;
    order.process = &process;
    order.confinement = confinement;
    order.outputs_may_be_absent = crew->endings[0].rank != 0;
    attempt_describe(lowest, lowest->assignment, sum_memory_bytes(crew), &order);

    crew_pipes pipes = {.files = -1};
    bool ok = open_pipes(crew, &order, &pipes, status) && order_slot(crew, &order, &pipes, status);
    close_pipes(&pipes);
    if (ok) {
        brief_launcher(crew, &order);
    }
    return ok;
}

bool crew_start(crew *crew, hydra_status *status) {
    Hydra__V1__Sandbox *grants = crew->members[0].attempt->assignment->sandbox;
    if (!grants) {
        return start_launcher(crew, NULL, status);
    }
    file_names device_files = {0};
    for (size_t i = 0; i < crew->count; i++) {
        claim_add_files(crew->members[i].attempt->claim, &device_files);
    }
    Hydra__Node__Confinement confinement = sandbox_host_confine(crew->node->sandbox_host, grants);
    confinement.device_files = device_files.names;
    confinement.n_device_files = device_files.count;
    confinement.is_for_ranks = true;
    bool ok = start_launcher(crew, &confinement, status);
    hy_names_free(&device_files);
    return ok;
}
