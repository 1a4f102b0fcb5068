/* Detached runs. Each has a directory, named by its id, for its output and then its outcome. */
#include "node/exec/detached_runs.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "node/slots/cleanup.h"

struct detached_runs {
    node *node;
    char *directory;
    detached_run *all[MAX_DETACHED_RUNS];
    size_t count;
};

/* ---- Outcomes, which are stored as "KIND CODE WALL_MS CPU_MS REASON" ---- */

static void save_outcome(const detached_run *run) {
    const slot_outcome *outcome = &run->outcome;
    char *file = format_text("%s/outcome", run->directory);
    char *text = format_text("%d %d %" PRId64 " %" PRId64 " %s", outcome->kind, outcome->code,
                             outcome->wall_ms, outcome->cpu_ms, outcome->reason);
    hydra_status status;
    if (!hy_file_replace(file, text, &status)) {
        log_warning("%s", status.message);
    }
    free(text);
    free(file);
}

static slot_outcome load_outcome(const detached_run *run) {
    slot_outcome outcome = {.kind = HYDRA__V1__OUTCOME__KIND__UNKNOWN,
                            .reason = "hydra-node stopped while it ran, which ended it"};
    char *file = format_text("%s/outcome", run->directory);
    char *text = hy_file_read(file, NULL);
    if (text) {
        char *next = text;
        outcome.kind = (Hydra__V1__Outcome__Kind)strtol(next, &next, 10);
        outcome.code = (int)strtol(next, &next, 10);
        outcome.wall_ms = strtoll(next, &next, 10);
        outcome.cpu_ms = strtoll(next, &next, 10);
        escape_text(next + strspn(next, " "), outcome.reason, sizeof outcome.reason);
    }
    free(text);
    free(file);
    return outcome;
}

/* ---- One run ---- */

static detached_run *create_run(const detached_runs *runs, int64_t id) {
    detached_run *run = allocate(1, sizeof *run);
    *run = (detached_run){.id = id, .streams = STREAMS_INIT};
    run->directory = format_text("%s/%" PRId64, runs->directory, id);
    run->outputs[0] = tail_file_open(format_text("%s/output", run->directory));
    run->outputs[1] = tail_file_open(format_text("%s/error_output", run->directory));
    return run;
}

static void destroy_run(detached_run *run) {
    if (run->slot) {
        slot_abandon(run->slot);
    }
    streams_close(&run->streams);
    for (int i = 0; i < OUTPUT_PIPE_COUNT; i++) {
        tail_file_close(&run->outputs[i]);
    }
    free(run->directory);
    free(run);
}

static void tell_watchers(const detached_run *run) {
    for (run_watcher *each = LIST_FIRST(&run->watchers), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        each->changed(each->context);
    }
}

/* The process goes on even if its output cannot be stored. */
static void keep_chunk(detached_run *run, int index) {
    uint8_t buffer[OUTPUT_CHUNK_BYTES];
    ProtobufCBinaryData chunk = {sizeof buffer, buffer};
    chunk.len = streams_read(&run->streams, index, chunk, !run->slot);
    hydra_status status;
    if (chunk.len > 0 && !tail_file_add(&run->outputs[index], chunk, &status) &&
        run->loss.code == HYDRA_OK) {
        run->loss = status;
        log_warning("detached run %" PRId64 " is losing output: %s", run->id, status.message);
    }
}

static void on_readable(evutil_socket_t fd, short events, void *context) {
    (void)events;
    detached_run *run = context;
    keep_chunk(run, streams_output_index(&run->streams, fd));
    tell_watchers(run);
}

static void on_ended(const slot_outcome *outcome, void *context) {
    detached_run *run = context;
    run->slot = NULL;
    run->outcome = *outcome;
    for (int i = 0; i < OUTPUT_PIPE_COUNT; i++) {
        while (run->streams.outputs[i]) {
            keep_chunk(run, i);
        }
    }
    save_outcome(run);
    tell_watchers(run);
}

static bool launch_run(node *node, detached_run *run, const Hydra__V1__Process *process,
                       hydra_status *status) {
    stream_callbacks callbacks = {.base = node->loop.base, .readable = on_readable, .context = run};
    Hydra__Node__Order order = HYDRA__NODE__ORDER__INIT;
    order.process = (Hydra__V1__Process *)process;
    if (hy_directory_create(run->directory, status) &&
        streams_open_pipes(&run->streams, &callbacks, status)) {
        run->slot = slots_run(node->slots, &order, run->streams.for_process, on_ended, run, status);
    }
    streams_hand_over(&run->streams);
    streams_watch_outputs(&run->streams, true);
    return run->slot != NULL;
}

/* ---- All of them ---- */

detached_runs *detached_runs_load(node *node) {
    detached_runs *runs = allocate(1, sizeof *runs);
    runs->node = node;
    runs->directory = format_text("%s/detached", node->identity.directory.text);
    DIR *directory = opendir(runs->directory);
    if (!directory) {
        return runs;
    }
    for (struct dirent *entry; runs->count < MAX_DETACHED_RUNS && (entry = readdir(directory));) {
        char *end;
        int64_t id = strtoll(entry->d_name, &end, 10);
        if (id > 0 && !*end) {
            detached_run *run = create_run(runs, id);
            run->outcome = load_outcome(run);
            runs->all[runs->count++] = run;
        }
    }
    closedir(directory);
    return runs;
}

void detached_runs_destroy(detached_runs *runs) {
    if (runs) {
        for (size_t i = 0; i < runs->count; i++) {
            destroy_run(runs->all[i]);
        }
        free(runs->directory);
        free(runs);
    }
}

detached_run *detached_runs_at(const detached_runs *runs, size_t index) {
    return index < runs->count ? runs->all[index] : NULL;
}

detached_run *detached_runs_find(const detached_runs *runs, int64_t id) {
    for (size_t i = 0; i < runs->count; i++) {
        if (runs->all[i]->id == id) {
            return runs->all[i];
        }
    }
    return NULL;
}

static bool make_room(detached_runs *runs, hydra_status *status) {
    if (runs->count < MAX_DETACHED_RUNS) {
        return true;
    }
    detached_run **oldest = NULL;
    for (detached_run **each = runs->all; each < runs->all + runs->count; each++) {
        if (!(*each)->slot && LIST_EMPTY(&(*each)->watchers) &&
            (!oldest || (*each)->id < (*oldest)->id)) {
            oldest = each;
        }
    }
    if (!oldest) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                "the node has its limit of %d detached runs: end one with "
                                "\"hydractl detached end\"",
                                MAX_DETACHED_RUNS);
    }
    remove_tree((*oldest)->directory);
    destroy_run(*oldest);
    *oldest = runs->all[--runs->count];
    return true;
}

detached_run *detached_runs_start(detached_runs *runs, int64_t id,
                                  const Hydra__V1__Process *process, hydra_status *status) {
    if (id <= 0 || detached_runs_find(runs, id)) {
        hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                         "the node has used the id %" PRId64 " before: try again", id);
        return NULL;
    }
    if (!process_check(process, status) || !make_room(runs, status)) {
        return NULL;
    }
    detached_run *run = create_run(runs, id);
    if (!launch_run(runs->node, run, process, status)) {
        remove_tree(run->directory);
        destroy_run(run);
        return NULL;
    }
    runs->all[runs->count++] = run;
    return run;
}
