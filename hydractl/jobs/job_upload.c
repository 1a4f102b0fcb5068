/* Sending a job's unit and input files, through any restart of the manager. */
#include "hydractl/jobs/job_upload.h"

#include <sys/stat.h>

#include "cluster/archive/contents.h"
#include "cluster/program/memory.h"
#include "hydractl/jobs/console.h"
#include "hydractl/scratch.h"

#define ROOM_CHECK_INTERVAL_MS 1000

void job_sender_free(job_sender *sender) {
    hydra_uploader_destroy(sender->uploader);
}

bool job_sender_should_retry(job_sender *sender, const hydra_status *status, int *failures) {
    bool was_waiting = sender->is_waiting;
    sender->is_waiting = sender->waits_for_room && status->code == HYDRA_RESOURCE_EXHAUSTED;
    if (!sender->is_waiting) {
        return job_session_should_retry(sender->session, status, failures);
    }
    if (!was_waiting) {
        console_note("cannot add more tasks (%s); waiting for room", status->message);
    }
    return job_session_wait(sender->session, -1, ROOM_CHECK_INTERVAL_MS);
}

static hydra_uploader *uploader_of(job_sender *sender) {
    if (!sender->uploader) {
        sender->uploader = must(hydra_uploader_create(sender->session->channel, NULL));
    }
    return sender->uploader;
}

/* The uploader leaves the status of an earlier failure in place when it succeeds. */
static bool should_repeat(job_sender *sender, bool ok, hydra_status *status, int *failures) {
    if (ok) {
        status->code = HYDRA_OK;
    }
    return job_sender_should_retry(sender, status, failures);
}

static bool add_unit_directory(job_sender *sender, const char *path, hydra_digest *digest,
                               hydra_status *status) {
    int failures = 0;
    bool ok;
    do {
        ok = hydra_uploader_add_unit(uploader_of(sender), path, digest, status);
    } while (should_repeat(sender, ok, status, &failures));
    return ok;
}

/* The uploader could unpack an archive itself, but would leave the files behind after a signal. */
bool job_sender_add_unit(job_sender *sender, const char *location, hydra_digest *digest,
                         hydra_status *status) {
    struct stat facts;
    if (stat(location, &facts) != 0 || S_ISDIR(facts.st_mode)) {
        return add_unit_directory(sender, location, digest, status);
    }
    scratch scratch;
    path directory;
    bool ok = scratch_create(&scratch, "unit", status) &&
              hy_unit_unpack(location, scratch.directory.text, &directory, status) &&
              add_unit_directory(sender, directory.text, digest, status);
    scratch_remove(&scratch);
    return ok;
}

bool job_sender_add_inputs(job_sender *sender, const word_list *paths, hydra_digest *digest,
                           hydra_status *status) {
    hydra_input *inputs = allocate(paths->count, sizeof *inputs);
    for (size_t i = 0; i < paths->count; i++) {
        inputs[i].path = (const char *)paths->words[i].data;
    }
    int failures = 0;
    bool ok;
    do {
        ok = hydra_uploader_add_inputs(uploader_of(sender), inputs, paths->count, digest, status);
    } while (should_repeat(sender, ok, status, &failures));
    free(inputs);
    return ok;
}

bool job_sender_flush(job_sender *sender, hydra_status *status) {
    int failures = 0;
    bool ok;
    do {
        ok = !sender->uploader || hydra_uploader_flush(sender->uploader, status);
    } while (should_repeat(sender, ok, status, &failures));
    return ok;
}
