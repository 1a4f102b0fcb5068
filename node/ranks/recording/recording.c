/* Giving ranks the library and their records, and reading those. */
#include "node/ranks/recording/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "node/ranks/recording/snapshot.h"

/* A rank that has been in one call for this long is WAITING. */
#define WAITING_MS 100

/* MPICH polls while it waits, so a rank that has used this much has not merely been paused. */
#define RUN_NS NS_PER_MS

#define DETAIL_SIZE 64

extern const unsigned char pmpi_library_program[];
extern const size_t pmpi_library_program_bytes;

typedef struct recorded_rank {
    int descriptor;
    record *shared;
    recording_supplies supplies;
    char detail[DETAIL_SIZE];

    /* When it was first seen with this version, it had used so much CPU time. */
    uint64_t seen_version;
    int64_t seen_cpu_ns;
} recorded_rank;

struct recording {
    int rank_count;
    int library;
    char process[sizeof "2147483647"]; /* as /proc numbers it */
    recorded_rank **ranks;
    places *places;
    record *copy;
};

/* Sealed, so that a rank cannot shrink it under the launcher. */
static int create_file(const char *name, const void *data, size_t size_bytes,
                       hydra_status *status) {
    int descriptor = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int seals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | (data ? F_SEAL_WRITE : 0);
    if (descriptor >= 0 &&
        (data ? hy_write_all(descriptor, data, size_bytes)
              : ftruncate(descriptor, (off_t)size_bytes) == 0) &&
        fcntl(descriptor, F_ADD_SEALS, seals) == 0) {
        return descriptor;
    }
    hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "cannot make room to record MPI calls: %s",
                     strerror(errno));
    if (descriptor >= 0) {
        close(descriptor);
    }
    return -1;
}

recording *recording_create(int rank_count, hydra_status *status) {
    if (rank_count < 1 || rank_count > RECORD_MOST_RANKS) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "cannot record %d ranks", rank_count);
        return NULL;
    }
    recording *recording = allocate(1, sizeof *recording);
    recording->rank_count = rank_count;
    recording->ranks = allocate((size_t)rank_count, sizeof(recorded_rank *));
    recording->places = places_create();
    recording->copy = allocate(1, sizeof *recording->copy);
    recording->library =
        create_file("hydra-pmpi", pmpi_library_program, pmpi_library_program_bytes, status);
    if (recording->library >= 0 &&
        (readlink("/proc/self", recording->process, sizeof recording->process - 1) > 0 ||
         hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                          "cannot record MPI calls without /proc: %s", strerror(errno)))) {
        return recording;
    }
    recording_destroy(recording);
    return NULL;
}

static void remove_rank(recording *recording, int rank) {
    recorded_rank *removed = recording->ranks[rank];
    if (removed) {
        munmap(removed->shared, sizeof(record));
        close(removed->descriptor);
        free(removed->supplies.variables[0]);
        free(removed->supplies.variables[1]);
        free(removed);
        recording->ranks[rank] = NULL;
    }
}

void recording_destroy(recording *recording) {
    if (!recording) {
        return;
    }
    for (int rank = 0; rank < recording->rank_count; rank++) {
        remove_rank(recording, rank);
    }
    if (recording->library >= 0) {
        close(recording->library);
    }
    places_destroy(recording->places);
    free(recording->ranks);
    free(recording->copy);
    free(recording);
}

/*
 * Ranks open the launcher's descriptors instead of inheriting them. A script may close those that
 * it inherits, and to gdb a library named /proc/self/fd/N would be one of gdb's own.
 */
static recording_supplies supply(const recording *recording, int descriptor, const char *preload) {
    return (recording_supplies){
        .variables = {format_text("LD_PRELOAD=%s%s/proc/%s/fd/%d", preload, preload[0] ? ":" : "",
                                  recording->process, recording->library),
                      format_text(RECORD_VARIABLE "=/proc/%s/fd/%d", recording->process,
                                  descriptor)},
    };
}

const recording_supplies *recording_add_rank(recording *recording, int rank, const char *preload,
                                             hydra_status *status) {
    if (rank < 0 || rank >= recording->rank_count) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "there is no rank %d to record", rank);
        return NULL;
    }
    int descriptor = create_file("hydra-record", NULL, sizeof(record), status);
    if (descriptor < 0) {
        return NULL;
    }
    record *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (shared == MAP_FAILED) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "cannot map rank %d's record: %s", rank,
                         strerror(errno));
        close(descriptor);
        return NULL;
    }
    shared->rank_count = recording->rank_count;
    remove_rank(recording, rank);
    recorded_rank *added = recording->ranks[rank] = allocate(1, sizeof *added);
    *added = (recorded_rank){.descriptor = descriptor,
                             .shared = shared,
                             .supplies = supply(recording, descriptor, preload ? preload : "")};
    return &added->supplies;
}

/* ---- Reading ---- */

static recorded_rank *look_at(recording *recording, int rank, bool is_glance, snapshot *snapshot) {
    recorded_rank *found =
        rank >= 0 && rank < recording->rank_count ? recording->ranks[rank] : NULL;
    if (found) {
        *snapshot = snapshot_take(found->shared, recording->copy, recording->rank_count, is_glance);
    }
    return found && snapshot->copy->head.started_ns > 0 ? found : NULL;
}

/* A rank that has died can no longer show it, and is taken to have run. */
static bool has_run(recorded_rank *rank, const snapshot *snapshot) {
    clockid_t clock;
    pid_t process = snapshot->copy->head.process;
    int64_t cpu_ns =
        process > 0 && clock_getcpuclockid(process, &clock) == 0 ? record_clock_ns(clock) : -1;
    if (rank->seen_version != snapshot->version) {
        rank->seen_version = snapshot->version;
        rank->seen_cpu_ns = cpu_ns;
    }
    return cpu_ns < 0 || cpu_ns - rank->seen_cpu_ns >= RUN_NS;
}

/* The directory has a link for each thread, and the usual two. */
static int count_threads(pid_t process) {
    char path[sizeof "/proc/-2147483648/task"];
    snprintf(path, sizeof path, "/proc/%d/task", process);
    struct stat about;
    return stat(path, &about) == 0 ? (int)about.st_nlink - 2 : 0;
}

Hydra__V1__RankTraffic *recording_read(recording *recording, int rank) {
    snapshot snapshot;
    recorded_rank *found = look_at(recording, rank, false, &snapshot);
    if (!found) {
        return NULL;
    }
    vital_signs signs = {count_threads(snapshot.copy->head.process), has_run(found, &snapshot)};
    return snapshot_account(&snapshot, recording->places, rank, signs);
}

void recording_refine_status(recording *recording, Hydra__V1__RankStatus *status) {
    snapshot snapshot;
    recorded_rank *found = status->state == HYDRA__V1__RANK_STATUS__STATE__RUNNING
                               ? look_at(recording, status->rank, true, &snapshot)
                               : NULL;
    const record_wait *wait = found && snapshot.is_whole ? snapshot_oldest_wait(&snapshot) : NULL;
    if (!wait) {
        return;
    }
    /* So that it is known to have run even if it is paused before its messages are asked for. */
    has_run(found, &snapshot);
    if (snapshot_age_ms(&snapshot, wait->since_ns) >= WAITING_MS) {
        snprintf(found->detail, sizeof found->detail, "in %s", call_name(wait->call));
        status->state = HYDRA__V1__RANK_STATUS__STATE__WAITING;
        status->detail = found->detail;
        status->place = snapshot_find_place(&snapshot, recording->places, wait->site);
    }
}
