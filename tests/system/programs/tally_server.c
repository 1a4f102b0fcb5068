/* A server with the default limits that says what each request holds. It listens on loopback. */
#include <stdio.h>
#include <string.h>

#include "tests/system/programs/tally.hydra.h"

#define TEXT_BYTES 512

static void add_total(char text[TEXT_BYTES], const char *name, size_t total) {
    size_t used = strlen(text);
    if (total > 0) {
        snprintf(text + used, TEXT_BYTES - used, "%s%s=%zu", used ? " " : "", name, total);
    }
}

static void count(tally_tally_count_call *call, const Tally__Pile *pile, void *state) {
    (void)state;
    size_t depth = 0;
    for (const Tally__Pile *inner = pile->child; inner; inner = inner->child) {
        depth++;
    }
    size_t sum = 0;
    for (size_t i = 0; i < pile->n_numbers; i++) {
        sum += (size_t)pile->numbers[i];
    }
    for (size_t i = 0; i < pile->n_wide_numbers; i++) {
        sum += (size_t)pile->wide_numbers[i];
    }
    char text[TEXT_BYTES] = "";
    add_total(text, "depth", depth);
    add_total(text, "piles", pile->n_piles);
    add_total(text, "leaves", pile->n_leaves);
    add_total(text, "words", pile->n_words);
    add_total(text, "blobs", pile->n_blobs);
    add_total(text, "numbers", pile->n_numbers);
    add_total(text, "wide_numbers", pile->n_wide_numbers);
    add_total(text, "labels", pile->n_labels);
    add_total(text, "unknown", pile->base.n_unknown_fields);
    add_total(text, "sum", sum);
    Tally__Totals totals = TALLY__TOTALS__INIT;
    totals.text = text;
    tally_tally_count_reply(call, &totals);
}

int main(void) {
    /* Each thread's stack and malloc arena take address space, so their number is fixed. */
    hydra_server_options options = {.listen = "127.0.0.1:0", .workers = 2};
    hydra_status status;
    hydra_server *server = hydra_server_create(&options, &status);
    if (!server) {
        fprintf(stderr, "%s\n", status.message);
        return 1;
    }
    tally_tally_serve(server, &(tally_tally_handlers){.count = count}, NULL);
    fprintf(stderr, "listening on %s\n", hydra_server_address(server));
    hydra_code result = hydra_server_run(server);
    hydra_server_destroy(server);
    return result == HYDRA_OK ? 0 : 1;
}
