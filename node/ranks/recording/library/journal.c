/* Opening the record, and noting in it which calls the rank is in. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "node/ranks/recording/library/library.h"

record *journal;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool is_threaded;

/* It is above 1 when MPI has called the program back, and that calls MPI. */
static _Thread_local int depth __attribute__((tls_model("initial-exec")));

static void advance_version(void) {
    uint64_t version = atomic_load_explicit(&journal->version, memory_order_relaxed);
    atomic_store_explicit(&journal->version, version + 1, memory_order_release);
}

void journal_lock(void) {
    if (is_threaded) {
        pthread_mutex_lock(&mutex);
    }
    advance_version();
    atomic_thread_fence(memory_order_release);
}

void journal_unlock(void) {
    advance_version();
    if (is_threaded) {
        pthread_mutex_unlock(&mutex);
    }
}

void journal_note_gap(enum record_gap gap) {
    journal->head.gap = journal->head.gap ? journal->head.gap : gap;
}

bool journal_is_in_callback(void) {
    return depth > 0;
}

/* ---- Calls ---- */

#define UNLISTED (TRAFFIC_MOST_WAITS + 1)

static int add_wait(const call *call, enum record_need need) {
    for (int i = 0; i < TRAFFIC_MOST_WAITS; i++) {
        if (journal->head.waits[i].need == NEEDS_NOTHING) {
            journal->head.waits[i] = (record_wait){call->site, call->since_ns, call->number, need};
            return i + 1;
        }
    }
    journal->head.unlisted_wait_count++;
    return UNLISTED;
}

void journal_enter(call *call, enum record_need need) {
    /* A program that polls does little else, and its polls have no age. */
    call->since_ns = call->shape->flag ? 0 : record_clock_ns(CLOCK_MONOTONIC);
    call->is_nested = depth++ > 0;
    journal_lock();
    call->site = call->shape->flag ? 0 : site_note(call->site);
    journal->totals[call->number].count++;
    if (need != NEEDS_NOTHING) {
        call->wait = add_wait(call, call->is_nested ? NEEDS_UNKNOWN : need);
    }
}

void journal_doubt_wait(const call *call) {
    if (call->wait && call->wait != UNLISTED) {
        journal->head.waits[call->wait - 1].need = NEEDS_UNKNOWN;
    }
}

void journal_leave(call *call) {
    bool is_timed = call->wait && !call->is_nested;
    int64_t waited_ns = is_timed ? record_clock_ns(CLOCK_MONOTONIC) - call->since_ns : 0;
    depth--;
    journal_lock();
    journal->totals[call->number].waited_ns += waited_ns;
    if (call->wait == UNLISTED) {
        journal->head.unlisted_wait_count--;
    } else if (call->wait) {
        journal->head.waits[call->wait - 1].need = NEEDS_NOTHING;
    }
}

int record_timed(call *call) {
    journal_enter(call, call->shape->request ? NEEDS_NOTHING : NEEDS_UNKNOWN);
    journal_unlock();
    int result = call_forward(call);
    journal_leave(call);
    journal_unlock();
    return result;
}

/* ---- The start and the end ---- */

/* The directory has a link for each thread, and the usual two. stat() would need glibc 2.33. */
static int count_threads(void) {
    struct statx about;
    long result = syscall(SYS_statx, AT_FDCWD, "/proc/self/task", 0, STATX_NLINK, &about);
    return result == 0 ? (int)about.stx_nlink - 2 : 0;
}

static record *map_record(void) {
    const char *file = getenv(RECORD_VARIABLE);
    int descriptor = file ? open(file, O_RDWR | O_CLOEXEC) : -1;
    if (descriptor < 0) {
        return NULL;
    }
    void *mapped = MAP_FAILED;
    if (lseek(descriptor, 0, SEEK_END) == sizeof(record)) {
        mapped = mmap(NULL, sizeof(record), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    }
    close(descriptor);
    return mapped == MAP_FAILED ? NULL : mapped;
}

/* A rank may start other MPI programs, which inherit its variables. */
static record *claim_record(void) {
    record *mapped = map_record();
    int rank_count = 0;
    if (mapped &&
        (mpich.Comm_size(MPI_COMM_WORLD, &rank_count) != MPI_SUCCESS ||
         rank_count != mapped->rank_count || atomic_exchange(&mapped->is_claimed, true))) {
        munmap(mapped, sizeof *mapped);
        return NULL;
    }
    return mapped;
}

/* MPI_Finalize first runs the program's callbacks, which may still send. This comes after them. */
static int on_finalized(MPI_Comm handle, int key, void *value, void *state) {
    (void)handle, (void)key, (void)value, (void)state;
    if (journal) {
        journal_lock();
        journal->head.has_finalized = true;
        journal_unlock();
    }
    return MPI_SUCCESS;
}

static bool watch_for_finalizing(void) {
    int key;
    return mpich.Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalized, &key, NULL) ==
               MPI_SUCCESS &&
           mpich.Comm_set_attr(MPI_COMM_SELF, key, NULL) == MPI_SUCCESS;
}

static void stop_recording(void) {
    journal = NULL;
}

int record_initializing(call *call) {
    bool was_alone = count_threads() == 1;
    int result = call_forward(call);
    if (result != MPI_SUCCESS || journal || !mpich_load() || !(journal = claim_record())) {
        return result;
    }
    int level = MPI_THREAD_MULTIPLE;
    mpich.Query_thread(&level);
    is_threaded = level == MPI_THREAD_MULTIPLE;
    if (!watch_for_finalizing() || !communicators_start() ||
        pthread_atfork(NULL, NULL, stop_recording) != 0) {
        stop_recording();
        return result;
    }
    journal_lock();
    journal->head.process = getpid();
    journal->head.library_thread_count = was_alone ? count_threads() - 1 : 0;
    journal->head.is_threaded = is_threaded;
    journal->head.started_ns = record_clock_ns(CLOCK_MONOTONIC);
    journal_unlock();
    return result;
}

int record_finalizing(call *call) {
    int result = record_timed(call);
    journal_lock();
    journal->head.ended_ns = record_clock_ns(CLOCK_MONOTONIC);
    journal_unlock();
    stop_recording();
    return result;
}
