/* Map-reduce: counts lines, words, and the bytes of the lines. word_count < FILE */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "samples/skeletons/items.hydra.h"
#include "samples/skeletons/roles.h"

static void count_line(hydra_item *item, const void *input, void *context) {
    (void)item;
    const hydra_raw_message *line = input;
    Skeletons__Counts *counts = context;
    counts->lines++;
    counts->line_bytes += (int64_t)line->size_bytes;
    for (size_t i = 0; i < line->size_bytes; i++) {
        counts->words += !isspace(line->data[i]) && (i == 0 || isspace(line->data[i - 1]));
    }
}

static void send_subtotal(hydra_item *item, void *context) {
    Skeletons__Counts *counts = context;
    hydra_item_reply(item, &counts->base);
    skeletons__counts__init(counts);
}

static void add_subtotal(const void *result, int64_t index, void *context) {
    (void)index;
    const Skeletons__Counts *subtotal = result;
    Skeletons__Counts *total = context;
    total->lines += subtotal->lines;
    total->words += subtotal->words;
    total->line_bytes += subtotal->line_bytes;
}

int main(int argc, char **argv) {
    hydra_status status;
    Skeletons__Counts counts = SKELETONS__COUNTS__INIT;
    if (is_worker(argc, argv)) {
        hydra_stage stage = {.handle = count_line, .subtotal = send_subtotal};
        return conclude(hydra_work(&stage, 1, &counts, &status), &status);
    }

    hydra_run_options options = {
        .command = worker_command(),
        .result = add_subtotal,
        .result_type = &skeletons__counts__descriptor,
        .context = &counts,
    };
    hydra_run *run = hydra_run_start(&options, &status);
    put_lines(run);
    bool ok = hydra_run_finish(run, &status);
    if (ok) {
        printf("%" PRId64 " %" PRId64 " %" PRId64 "\n", counts.lines, counts.words,
               counts.line_bytes);
    }
    return conclude(ok, &status);
}
