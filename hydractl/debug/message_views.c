/* What ranks send each other and wait for, as people read it. */
#include <inttypes.h>

#include "cluster/program/memory.h"
#include "cluster/program/rank_set.h"
#include "cluster/program/size.h"
#include "hydractl/debug/views.h"
#include "hydractl/duration.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define US_PER_MS 1000

void print_deadlocks(const Hydra__V1__Messages *messages) {
    for (size_t i = 0; i < messages->n_deadlocks; i++) {
        const Hydra__V1__Deadlock *deadlock = messages->deadlocks[i];
        puts("Deadlock:");
        for (size_t j = 0; j < deadlock->n_links; j++) {
            printf("  ");
            print_text(stdout, deadlock->links[j]->description);
            putchar('\n');
        }
        if (deadlock->blocked_ranks[0]) {
            printf("  ");
            print_for_ranks(deadlock->blocked_ranks, "held up by that");
        }
    }
}

static void add_number_or_any(table *table, const Hydra__V1__Operation *operation, int number) {
    if (number >= 0) {
        table_add(table, "%d", number);
    } else {
        table_add(table, "%s",
                  operation->kind == HYDRA__V1__OPERATION__KIND__COLLECTIVE ? "" : "any");
    }
}

static void add_operation(table *table, int rank, const Hydra__V1__Operation *operation) {
    char *place = describe_place(operation->place);
    table_add(table, "%d", rank);
    table_add(table, "%s", operation->call);
    add_number_or_any(table, operation, operation->peer);
    add_number_or_any(table, operation, operation->tag);
    table_add(table, "%s", size_roughly(operation->size_bytes).text);
    table_add(table, "%s", operation->communicator);
    table_add(table, "%s", duration_roughly(operation->age_ms).text);
    table_add(table, "%s", operation->is_awaited ? "yes" : "no");
    table_add(table, "%s", place);
    free(place);
}

static void print_section(const char *title, table *table) {
    bool is_empty = table->cell_count == table->column_count;
    printf("%s%s\n", title, is_empty ? " none" : "");
    if (is_empty) {
        table_discard(table);
    } else {
        table_print(table);
    }
}

static void print_pending(const Hydra__V1__Messages *messages) {
    table table = table_with_headings((const char *[]){
        "RANK", "CALL", "PEER", "TAG", "SIZE", "COMMUNICATOR", "FOR", "AWAITED", "WHERE", NULL});
    for (size_t i = 0; i < messages->n_ranks; i++) {
        for (size_t j = 0; j < messages->ranks[i]->n_pending; j++) {
            add_operation(&table, messages->ranks[i]->rank, messages->ranks[i]->pending[j]);
        }
    }
    print_section("Pending:", &table);
}

static void print_flows(const Hydra__V1__Messages *messages) {
    table table = table_with_headings((const char *[]){"FROM", "TO", "MESSAGES", "SIZE", NULL});
    for (size_t i = 0; i < messages->n_ranks; i++) {
        for (size_t j = 0; j < messages->ranks[i]->n_flows; j++) {
            const Hydra__V1__Flow *flow = messages->ranks[i]->flows[j];
            table_add(&table, "%d", messages->ranks[i]->rank);
            table_add(&table, "%d", flow->peer);
            table_add(&table, "%" PRId64, flow->count);
            table_add(&table, "%s", size_roughly(flow->size_bytes).text);
        }
    }
    print_section("\nSent:", &table);
}

static void add_total(table *table, const Hydra__V1__RankTraffic *traffic,
                      const Hydra__V1__CallTotal *total) {
    table_add(table, "%d", traffic->rank);
    table_add(table, "%s", total->call);
    table_add(table, "%" PRId64, total->count);
    table_add(table, "%s", size_roughly(total->size_bytes).text);
    table_add(table, "%s", duration_roughly(total->waited_us / US_PER_MS).text);
    table_add(table, "%.0f%%",
              traffic->elapsed_us > 0 ? 100 * (double)total->waited_us / (double)traffic->elapsed_us
                                      : 0);
}

static void print_totals(const Hydra__V1__Messages *messages) {
    table table = table_with_headings(
        (const char *[]){"RANK", "CALL", "CALLS", "SIZE", "WAITED", "OF ITS TIME", NULL});
    for (size_t i = 0; i < messages->n_ranks; i++) {
        for (size_t j = 0; j < messages->ranks[i]->n_totals; j++) {
            add_total(&table, messages->ranks[i], messages->ranks[i]->totals[j]);
        }
    }
    print_section("\nCalls:", &table);
}

void print_messages(const Hydra__V1__Messages *messages) {
    if (messages->n_ranks > 0) {
        print_pending(messages);
        print_flows(messages);
        print_totals(messages);
    }
    if (messages->n_deadlocks > 0) {
        putchar('\n');
    }
    print_deadlocks(messages);
    report_problems(messages->problems, messages->n_problems);
}
