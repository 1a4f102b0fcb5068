/*
 * hydractl job fetch. What it knows between runs is in DIR/.hydra-fetch:
 *
 *   job        which job the directory is for
 *   TASK       a link whose target is the sequence of the result in DIR/TASK, or 0 while that
 *              changes. A DIR/TASK with no link is the user's, and is never touched.
 *   SEQ.part   the start of a result's archive
 */
#include <errno.h>
#include <fcntl.h>
#include <hydra/archive.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "cluster/archive/tree.h"
#include "cluster/program/memory.h"
#include "hydractl/jobs/job_index.h"
#include "hydractl/jobs/job_results.h"
#include "hydractl/report.h"

#define STATE_DIRECTORY ".hydra-fetch"
#define INDEX_FILE "index.csv"
#define NEW_INDEX_FILE STATE_DIRECTORY "/index.new"
#define IDENTITY_FILE STATE_DIRECTORY "/job"
#define NEW_TREE STATE_DIRECTORY "/tree.new"
#define NEW_LINK STATE_DIRECTORY "/link.new"
#define NAME_SIZE 64
#define FILE_MODE 0666
#define DIRECTORY_MODE 0777

typedef struct fetch {
    job_session *session;
    FILE *index;
    int64_t listed_count;
    int64_t fetched_count;
    int64_t kept_count;
    int64_t problem_count;
} fetch;

typedef struct task_names {
    char directory[NAME_SIZE];
    char link[NAME_SIZE];
    char part[NAME_SIZE];
} task_names;

static bool exists(const char *name) {
    struct stat facts;
    return lstat(name, &facts) == 0;
}

/* ---- One task. Names are relative to DIR, which is the current directory ---- */

/* -1 if there is no link. */
static int64_t read_sequence(const task_names *names) {
    char target[NAME_SIZE] = "";
    return readlink(names->link, target, sizeof target - 1) > 0 ? parse_id(target) : -1;
}

static bool write_sequence(const task_names *names, int64_t sequence, hydra_status *status) {
    char target[NAME_SIZE];
    snprintf(target, sizeof target, "%" PRId64, sequence);
    unlink(NEW_LINK);
    return (symlink(target, NEW_LINK) == 0 && rename(NEW_LINK, names->link) == 0) ||
           hy_file_error(status, "write", names->link);
}

static bool download_rest(job_session *session, const Hydra__V1__Result *result, int part,
                          hydra_status *status) {
    Hydra__V1__ReadResultRequest request = HYDRA__V1__READ_RESULT_REQUEST__INIT;
    request.job_id = session->id;
    request.task = result->task;
    request.sequence = result->sequence;
    request.stream = HYDRA__V1__READ_RESULT_REQUEST__STREAM__FILES;
    request.offset_bytes = lseek(part, 0, SEEK_END);
    hydra_v1_computation_read_result_stream *stream =
        hydra_v1_computation_read_result(session->channel, &request, NULL, status);
    for (const Hydra__V1__ResultPiece *piece;
         (piece = hydra_v1_computation_read_result_read(stream));) {
        if (!hy_write_all(part, piece->data.data, piece->data.len)) {
            hy_file_error(status, "write to", STATE_DIRECTORY);
            hydra_v1_computation_read_result_destroy(stream);
            return false;
        }
    }
    return hydra_v1_computation_read_result_close(stream, status);
}

static bool unpack(int part, hydra_status *status) {
    hy_tree_remove(NEW_TREE);
    if (mkdir(NEW_TREE, DIRECTORY_MODE) != 0 || lseek(part, 0, SEEK_SET) != 0) {
        return hy_file_error(status, "create", NEW_TREE);
    }
    return hydra_archive_unpack(part, NEW_TREE, status);
}

/* Leaves the result's files in NEW_TREE. */
static bool download(job_session *session, const Hydra__V1__Result *result, const task_names *names,
                     hydra_status *status) {
    int part = open(names->part, O_RDWR | O_CREAT | O_CLOEXEC, FILE_MODE);
    if (part < 0) {
        return hy_file_error(status, "create", names->part);
    }
    int failures = 0;
    bool ok;
    do {
        ok = download_rest(session, result, part, status);
    } while (job_session_should_retry(session, status, &failures));
    ok = ok && unpack(part, status);
    close(part);
    if (ok || status->code != HYDRA_RESOURCE_EXHAUSTED) {
        unlink(names->part);
    }
    return ok;
}

static bool replace_files(const Hydra__V1__Result *result, const task_names *names,
                          hydra_status *status) {
    if (!write_sequence(names, 0, status)) {
        return false;
    }
    hy_tree_remove(names->directory);
    if (result->files_bytes == 0) {
        unlink(names->link);
        return true;
    }
    return (rename(NEW_TREE, names->directory) == 0 ||
            hy_file_error(status, "replace", names->directory)) &&
           write_sequence(names, result->sequence, status);
}

static bool update_task(fetch *fetch, const Hydra__V1__Result *result, hydra_status *status) {
    task_names names;
    snprintf(names.directory, NAME_SIZE, "%" PRId64, result->task_id);
    snprintf(names.link, NAME_SIZE, STATE_DIRECTORY "/%" PRId64, result->task_id);
    snprintf(names.part, NAME_SIZE, STATE_DIRECTORY "/%" PRId64 ".part", result->sequence);
    int64_t sequence = read_sequence(&names);
    if (result->files_bytes == 0) {
        return sequence < 0 || replace_files(result, &names, status);
    }
    if (sequence < 0 && exists(names.directory)) {
        return hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                                "\"%s\" is in the way, and was not fetched: move it",
                                names.directory);
    }
    if (sequence == result->sequence && exists(names.directory)) {
        fetch->kept_count++;
        return true;
    }
    bool ok =
        download(fetch->session, result, &names, status) && replace_files(result, &names, status);
    fetch->fetched_count += ok;
    return ok;
}

/* One task's trouble does not keep the others away, unless it is a full disk. */
static bool fetch_result(const Hydra__V1__Result *result, void *context, hydra_status *status) {
    fetch *fetch = context;
    if (!update_task(fetch, result, status)) {
        if (status->code == HYDRA_RESOURCE_EXHAUSTED) {
            return false;
        }
        report_note("task %" PRId64 ": %s", result->task_id, status->message);
        fetch->problem_count++;
    }
    job_index_write_row(fetch->index, result);
    fetch->listed_count++;
    return true;
}

/* ---- The directory ---- */

static bool enter_directory(const char *directory, hydra_status *status) {
    char *partial = copy_text(directory);
    for (char *slash = strchr(partial, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(partial, DIRECTORY_MODE);
        *slash = '/';
    }
    free(partial);
    if (mkdir(directory, DIRECTORY_MODE) != 0 && errno != EEXIST) {
        return hy_file_error(status, "create", "it");
    }
    return chdir(directory) == 0 || hy_file_error(status, "enter", "it");
}

/* Returns a descriptor that holds the lock, or -1. */
static int lock_state(hydra_status *status) {
    if (exists(INDEX_FILE) && !exists(IDENTITY_FILE)) {
        hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                         "it has an " INDEX_FILE " of its own: choose another directory");
        return -1;
    }
    bool is_made = mkdir(STATE_DIRECTORY, DIRECTORY_MODE) == 0 || errno == EEXIST;
    int state = is_made ? hy_directory_open(AT_FDCWD, STATE_DIRECTORY) : -1;
    if (state < 0) {
        hy_file_error(status, "create", STATE_DIRECTORY);
    } else if (flock(state, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        hydra_status_set(status, HYDRA_ABORTED, "another \"job fetch\" is writing to it");
        close(state);
        return -1;
    }
    return state;
}

/* The time tells apart the jobs of two clusters. */
static bool claim_for(const Hydra__V1__Job *job, hydra_status *status) {
    char identity[NAME_SIZE];
    snprintf(identity, sizeof identity, "%" PRId64 " %" PRId64 "\n", job->id, job->created_ms);
    char *found = hy_file_read(IDENTITY_FILE, status);
    if (!found) {
        return status->code == HYDRA_NOT_FOUND && hy_file_replace(IDENTITY_FILE, identity, status);
    }
    bool ok = !strcmp(found, identity) ||
              hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                               "it holds the files of another job (%lld): choose another directory",
                               strtoll(found, NULL, 10));
    free(found);
    return ok;
}

static bool fetch_all(fetch *fetch, hydra_status *status) {
    fetch->index = fopen(NEW_INDEX_FILE, "we");
    if (!fetch->index) {
        return hy_file_error(status, "create", NEW_INDEX_FILE);
    }
    job_index_write_header(fetch->index);
    bool ok = job_visit_results(fetch->session, false, fetch_result, fetch, status);
    bool is_written = !ferror(fetch->index);
    is_written &= fclose(fetch->index) == 0;
    hy_tree_remove(NEW_TREE);
    return ok && ((is_written && rename(NEW_INDEX_FILE, INDEX_FILE) == 0) ||
                  hy_file_error(status, "write", INDEX_FILE));
}

static void summarise(const fetch *fetch, const Hydra__V1__Job *job, const char *directory) {
    char *kept = fetch->kept_count > 0
                     ? format_text(", and had those of %" PRId64, fetch->kept_count)
                     : copy_text("");
    report_note("%s: fetched the files of %" PRId64 " tasks%s; " INDEX_FILE " lists %" PRId64
                " of %" PRId64 " tasks",
                directory, fetch->fetched_count, kept, fetch->listed_count, job->task_count);
    free(kept);
    if (job->spec->n_outputs == 0) {
        report_note("job %" PRId64 " has no --output files: \"job cat\" prints its output",
                    job->id);
    } else if (job->state == HYDRA__V1__JOB__STATE__ACTIVE) {
        report_note("job %" PRId64 " is still active: fetch again for the rest", job->id);
    }
}

static exit_status fetch_job(const invocation *invocation, job_session *session,
                             const Hydra__V1__Job *job) {
    char default_directory[NAME_SIZE];
    snprintf(default_directory, sizeof default_directory, "job-%" PRId64, job->id);
    const char *directory =
        invocation->argument_count > 1 ? invocation->arguments[1] : default_directory;
    hydra_status status;
    fetch fetch = {.session = session};
    int lock = enter_directory(directory, &status) ? lock_state(&status) : -1;
    bool ok = lock >= 0 && claim_for(job, &status) && fetch_all(&fetch, &status);
    if (lock >= 0) {
        close(lock);
    }
    if (!ok) {
        return report_failure("cannot fetch into %s: %s", directory, status.message);
    }
    summarise(&fetch, job, directory);
    return fetch.problem_count == 0 ? EXIT_OK : EXIT_FAILED;
}

static exit_status run_job_fetch(const invocation *invocation) {
    return with_job(invocation, fetch_job);
}

const command job_fetch_command = {
    .name = "job fetch",
    .summary = "Write a job's output files to DIR/TASK/, with an index",
    .usage = "[ID|last [DIR]]",
    .description =
        "DIR is job-ID by default. DIR/" INDEX_FILE " lists each finished task's entry\n"
        "and status. Run again, it fetches only what is new, and replaces the directory\n"
        "of a task that has been retried.",
    .example = "hydractl job fetch 7 results",
    .max_arguments = 2,
    .run = run_job_fetch,
};
