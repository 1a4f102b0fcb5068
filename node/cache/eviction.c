/*
 * Eviction. A helper lists the cache, and the daemon moves items to the trash, which the next
 * helper empties. Between sweeps the size is kept by adding to the last measure.
 */
#include "node/cache/eviction.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "node/cache/sweep.h"

/* A sweep goes this part of the limit below it, so that the next is not needed at once. */
#define SPARE_FRACTION 10

/* On a full disk, this spares what the tasks that are being tried again need. */
#define SPARED_SECONDS "60"

struct evictor {
    node *node;
    const char *directory;
    item_guard *is_in_use;
    void *context;

    int64_t limit_bytes;
    bool is_measured;
    int64_t size_bytes;
    bool wants_everything;

    helper *sweep;
    int64_t goal_bytes;
    int64_t recent_growth_bytes; /* since the sweep began */
    bool has_trash;
};

static void start_sweep(evictor *evictor);

/* On a full disk there may be no room for the trash itself, and an archive can still go. */
static bool discard(const evictor *evictor, const char *name) {
    char id[RANDOM_ID_SIZE];
    path item;
    path trash;
    return hy_path_format(&item, NULL, "%s/%s", evictor->directory, name) &&
           hy_random_id(id, NULL) &&
           hy_path_format(&trash, NULL, "%s/" TRASH_DIRECTORY "/%s", evictor->directory, id) &&
           (rename(item.text, trash.text) == 0 || remove(item.text) == 0);
}

static void on_records(ProtobufCBinaryData chunk, void *context) {
    evictor *evictor = context;
    sweep_record record;
    for (size_t at = 0; at + sizeof record <= chunk.len; at += sizeof record) {
        memcpy(&record, chunk.data + at, sizeof record);
        if (!record.name[0]) {
            evictor->is_measured = true;
            evictor->size_bytes = record.size_bytes;
        } else if (evictor->size_bytes > evictor->goal_bytes &&
                   !evictor->is_in_use(record.name, evictor->context) &&
                   discard(evictor, record.name)) {
            evictor->size_bytes -= record.size_bytes;
            evictor->has_trash = true;
        }
    }
}

static void on_swept(const hydra_status *verdict, void *context) {
    evictor *evictor = context;
    evictor->sweep = NULL;
    if (verdict->code != HYDRA_OK) {
        log_warning("cannot sweep the cache: %s", verdict->message);
    }
    if (evictor->has_trash || evictor->wants_everything) {
        start_sweep(evictor);
    } else if (evictor->recent_growth_bytes > 0) {
        evictor_note_growth(evictor, evictor->recent_growth_bytes);
    }
}

static void start_sweep(evictor *evictor) {
    int64_t limit_bytes = evictor->wants_everything ? 0 : evictor->limit_bytes;
    evictor->goal_bytes = limit_bytes - limit_bytes / SPARE_FRACTION;
    const char *spared_seconds = evictor->wants_everything ? SPARED_SECONDS : "0";
    evictor->wants_everything = false;
    evictor->has_trash = false;
    evictor->recent_growth_bytes = 0;

    char *limit = format_text("%" PRId64, limit_bytes);
    helper_order order = {
        .arguments =
            (const char *[]){SWEEP_HELPER, evictor->directory, limit, spared_seconds, NULL},
        .input = -1,
        .output = on_records,
        .done = on_swept,
        .context = evictor,
    };
    hydra_status status;
    evictor->sweep = helper_start(evictor->node, &order, &status);
    if (!evictor->sweep) {
        log_warning("cannot sweep the cache: %s", status.message);
    }
    free(limit);
}

evictor *evictor_create(node *node, const char *directory, item_guard *is_in_use, void *context) {
    evictor *evictor = allocate(1, sizeof *evictor);
    *evictor = (struct evictor){
        .node = node, .directory = directory, .is_in_use = is_in_use, .context = context};
    evictor->limit_bytes = node->options->cache_bytes;
    return evictor;
}

void evictor_destroy(evictor *evictor) {
    if (evictor) {
        helper_abandon(evictor->sweep);
        free(evictor);
    }
}

void evictor_note_growth(evictor *evictor, int64_t size_bytes) {
    if (evictor->sweep) {
        evictor->recent_growth_bytes += size_bytes;
        return;
    }
    evictor->size_bytes += size_bytes;
    if (!evictor->is_measured || evictor->size_bytes > evictor->limit_bytes) {
        start_sweep(evictor);
    }
}

void evictor_note_full_disk(evictor *evictor) {
    evictor->wants_everything = true;
    if (!evictor->sweep) {
        start_sweep(evictor);
    }
}
