/* Surveying the cache. Only the daemon knows what is in use, so the choice is left to it. */
#include "node/cache/sweep.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cluster/archive/tree.h"
#include "cluster/program/memory.h"

typedef struct finding {
    sweep_record record;
    struct timespec wanted;
} finding;

typedef struct survey {
    finding *findings;
    size_t count;
    sweep_record whole;
} survey;

static tree_step note_item(const tree_entry *entry, void *context, hydra_status *status) {
    (void)status;
    survey *survey = context;
    if (!entry->name[0]) {
        return TREE_ENTER;
    }
    if (strlen(entry->name) < ITEM_NAME_SIZE && strcmp(entry->name, TRASH_DIRECTORY)) {
        finding found = {.record.size_bytes = hy_tree_measure(entry->shown),
                         .wanted = entry->facts.st_mtim};
        snprintf(found.record.name, sizeof found.record.name, "%s", entry->name);
        survey->findings = grow(survey->findings, survey->count, sizeof found);
        survey->findings[survey->count++] = found;
        survey->whole.size_bytes += found.record.size_bytes;
    }
    return TREE_SKIP;
}

static int compare_age(const void *first, const void *second) {
    const struct timespec *a = &((const finding *)first)->wanted;
    const struct timespec *b = &((const finding *)second)->wanted;
    return a->tv_sec != b->tv_sec ? (a->tv_sec > b->tv_sec) - (a->tv_sec < b->tv_sec)
                                  : (a->tv_nsec > b->tv_nsec) - (a->tv_nsec < b->tv_nsec);
}

static tree_step remove_item(const tree_entry *entry, void *context, hydra_status *status) {
    (void)context;
    (void)status;
    if (!entry->name[0]) {
        return TREE_ENTER;
    }
    hy_tree_remove(entry->shown);
    return TREE_SKIP;
}

/* One write each, which a pipe never splits. */
static bool tell(const sweep_record *record, hydra_status *status) {
    return hy_write_all(STDOUT_FILENO, record, sizeof *record) ||
           hy_file_error(status, "write", "to the daemon");
}

bool sweep_cache(char **arguments, hydra_status *verdict) {
    const char *cache = arguments[0];
    int64_t allowed_bytes = strtoll(arguments[1], NULL, 10);
    time_t spared_seconds = strtol(arguments[2], NULL, 10);
    time_t latest = spared_seconds > 0 ? time(NULL) - spared_seconds : LONG_MAX;
    path trash;
    if (hy_path_format(&trash, NULL, "%s/" TRASH_DIRECTORY, cache)) {
        hy_tree_walk(AT_FDCWD, trash.text, &(tree_visitor){.visit = remove_item}, NULL);
    }
    survey survey = {0};
    tree_visitor visitor = {.visit = note_item, .context = &survey, .follows_root = true};
    bool ok = hy_tree_walk(AT_FDCWD, cache, &visitor, verdict) && tell(&survey.whole, verdict);
    if (ok && survey.whole.size_bytes > allowed_bytes) {
        qsort(survey.findings, survey.count, sizeof *survey.findings, compare_age);
        for (size_t i = 0; ok && i < survey.count && survey.findings[i].wanted.tv_sec <= latest;
             i++) {
            ok = tell(&survey.findings[i].record, verdict);
        }
    }
    free(survey.findings);
    return ok;
}
