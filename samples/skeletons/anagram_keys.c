/* Pipe: each line's letters in order, so that anagrams come out equal. anagram_keys < FILE */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "samples/skeletons/roles.h"

#define MOST_LETTERS 4096

static void keep_letters(hydra_item *item, const void *input, void *context) {
    (void)context;
    const hydra_raw_message *line = input;
    if (line->size_bytes > MOST_LETTERS) {
        hydra_item_fail(item, HYDRA_OUT_OF_RANGE, "the line is over %d bytes", MOST_LETTERS);
        return;
    }
    char letters[MOST_LETTERS];
    size_t count = 0;
    for (size_t i = 0; i < line->size_bytes; i++) {
        if (isalpha(line->data[i])) {
            letters[count++] = (char)tolower(line->data[i]);
        }
    }
    hydra_item_reply_bytes(item, letters, count);
}

static int compare_letters(const void *one, const void *other) {
    return *(const char *)one - *(const char *)other;
}

static void sort_letters(hydra_item *item, const void *input, void *context) {
    (void)context;
    const hydra_raw_message *letters = input;
    char sorted[MOST_LETTERS];
    memcpy(sorted, letters->data, letters->size_bytes);
    qsort(sorted, letters->size_bytes, 1, compare_letters);
    hydra_item_reply_bytes(item, sorted, letters->size_bytes);
}

static void print_key(const void *result, int64_t index, void *context) {
    (void)index;
    (void)context;
    const hydra_raw_message *key = result;
    printf("%.*s\n", (int)key->size_bytes, (const char *)key->data);
}

int main(int argc, char **argv) {
    hydra_status status;
    if (is_worker(argc, argv)) {
        hydra_stage stages[] = {{.handle = keep_letters}, {.handle = sort_letters}};
        return conclude(hydra_work(stages, 2, NULL, &status), &status);
    }

    hydra_run_options options = {
        .command = worker_command(), .result = print_key, .keep_order = true};
    hydra_run *run = hydra_run_start(&options, &status);
    put_lines(run);
    return conclude(hydra_run_finish(run, &status), &status);
}
