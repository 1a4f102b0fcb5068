/* hydractl backup. */
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/archive/format.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "hydra/v1/backups.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define STANDARD_OUTPUT_NAME "-"

/* The file as it arrives, beside where it is to be. Empty if there is none. */
static path draft;

static void remove_draft_and_end(int number) {
    unlink(draft.text);
    signal(number, SIG_DFL);
    raise(number);
}

static int create_draft(const char *file, hydra_status *status) {
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
    if (!hy_path_format(&draft, status, "%s.partial-XXXXXX", file)) {
        return -1;
    }
    int fd = mkostemp(draft.text, O_CLOEXEC);
    if (fd < 0) {
        hy_file_error(status, "create", file);
        return -1;
    }
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (signal(endings[i], remove_draft_and_end) == SIG_IGN) {
            signal(endings[i], SIG_IGN);
        }
    }
    return fd;
}

static bool publish_draft(int fd, const char *file, hydra_status *status) {
    path directory = draft;
    return ((fsync(fd) == 0 && rename(draft.text, file) == 0) ||
            hy_file_error(status, "write", file)) &&
           hy_file_sync(dirname(directory.text), status);
}

static bool check_digest(hasher *hasher, const Hydra__V1__BackupSummary *summary,
                         hydra_status *status) {
    hydra_digest found;
    return hy_hasher_finish(hasher, &found, status) &&
           ((summary && !strcmp(found.text, summary->digest)) ||
            hydra_status_set(status, HYDRA_DATA_LOSS,
                             "what arrived is not what the manager packed: try again"));
}

/* Returns the summary, for hydra_message_free(), once all that it describes is written. */
static Hydra__V1__BackupSummary *receive(hydra_channel *channel, int fd, const char *shown,
                                         hydra_status *status) {
    Hydra__V1__GetBackupRequest request = HYDRA__V1__GET_BACKUP_REQUEST__INIT;
    hydra_v1_backups_get_backup_stream *stream =
        hydra_v1_backups_get_backup(channel, &request, NULL, status);
    if (!stream) {
        return NULL;
    }
    Hydra__V1__BackupSummary *summary = NULL;
    hasher hasher = {0};
    bool ok = true;
    for (const Hydra__V1__BackupPiece *piece;
         ok && (piece = hydra_v1_backups_get_backup_read(stream));) {
        ok = (hy_write_all(fd, piece->data.data, piece->data.len) ||
              hy_file_error(status, "write", shown)) &&
             hy_hasher_add(&hasher, piece->data.data, piece->data.len, status);
        if (piece->summary && !summary) {
            summary = copy_message(&piece->summary->base);
        }
    }
    if (ok) {
        ok = hydra_v1_backups_get_backup_close(stream, status) &&
             check_digest(&hasher, summary, status);
    } else {
        hydra_v1_backups_get_backup_destroy(stream);
        status->code = HYDRA_ABORTED; /* and not the manager's fault */
    }
    hy_hasher_reset(&hasher);
    if (!ok) {
        hydra_message_free(summary);
    }
    return ok ? summary : NULL;
}

static exit_status show_summary(const invocation *invocation,
                                const Hydra__V1__BackupSummary *summary) {
    exit_status result = EXIT_OK;
    if (flag_given(invocation, "json")) {
        result = print_as_json(&hydra_v1_backups_proto, &summary->base);
    } else {
        report_note("saved %" PRId64 " files in %s, with SHA-256 %s", summary->file_count,
                    size_roughly(summary->size_bytes).text, summary->digest);
    }
    if (summary->missing_count > 0) {
        return report_failure("the backup can be restored, but lacks %" PRId64
                              " of its outputs and archives, which the manager's disk has lost, "
                              "such as %s",
                              summary->missing_count, summary->first_missing);
    }
    return result;
}

static exit_status back_up(const invocation *invocation, hydra_channel *channel) {
    const char *file = invocation->arguments[0];
    bool is_streamed = !strcmp(file, STANDARD_OUTPUT_NAME);
    hydra_status status;
    int fd = is_streamed ? STDOUT_FILENO : create_draft(file, &status);
    if (fd < 0) {
        return report_status(&status);
    }
    Hydra__V1__BackupSummary *summary =
        receive(channel, fd, is_streamed ? "to standard output" : file, &status);
    exit_status result;
    if (!summary) {
        result = report_manager_failure(&status);
    } else if (is_streamed || publish_draft(fd, file, &status)) {
        result = show_summary(invocation, summary);
    } else {
        result = report_status(&status);
    }
    if (!is_streamed) {
        close(fd);
        unlink(draft.text);
    }
    hydra_message_free(summary);
    return result;
}

static exit_status run_backup(const invocation *invocation) {
    const char *file = invocation->arguments[0];
    struct stat facts;
    if (!file[0]) {
        return report_usage(invocation, "the file's name is empty");
    }
    if (!strcmp(file, STANDARD_OUTPUT_NAME)) {
        if (flag_given(invocation, "json")) {
            return report_usage(invocation,
                                "\"-\" takes standard output, and does not go with --json");
        }
        if (isatty(STDOUT_FILENO)) {
            return report_usage(invocation, "\"-\" is for a pipe, not a terminal");
        }
    } else if (lstat(file, &facts) == 0) {
        if (!S_ISREG(facts.st_mode)) {
            return report_failure("%s is not a plain file: name a new one, or \"-\"", file);
        }
        if (!flag_given(invocation, "replace")) {
            return report_failure("%s exists: name a new file, or add --replace", file);
        }
    }
    return with_manager(invocation, back_up);
}

const command backup_command = {
    .name = "backup",
    .summary = "Save the running manager's whole state in a file, as an administrator",
    .usage = "FILE [--replace] [--json]",
    .description =
        "Work goes on meanwhile. FILE appears once it is whole, and only you may read\n"
        "it: it holds the cluster's key. \"-\" is standard output. To restore it, stop\n"
        "the manager, move $HYDRA_HOME/manager aside, run \"hydra-manager --restore FILE\",\n"
        "start the manager, and repeat each revocation since the backup.",
    .example = "hydractl backup hydra.backup",
    .flags = (const flag[]){{"replace", 0, NULL, "replace FILE if it exists"}, JSON_FLAG, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_backup,
};
