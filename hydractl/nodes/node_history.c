/* hydractl node history. */
#include <string.h>

#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "hydra/v1/monitoring.hydra.h"
#include "hydractl/duration.h"
#include "hydractl/manager.h"
#include "hydractl/nodes/quantity.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define CHART_WIDTH 30

static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};

typedef struct time_span {
    int64_t first_ms;
    int64_t last_ms;
    size_t columns;
} time_span;

/* Start with all zeros. */
typedef struct summary {
    double least;
    double most;
    double sum;
    int count;
} summary;

static void summary_add(summary *summary, double value) {
    summary->least = summary->count == 0 || value < summary->least ? value : summary->least;
    summary->most = summary->count == 0 || value > summary->most ? value : summary->most;
    summary->sum += value;
    summary->count++;
}

static time_span find_span(const Hydra__V1__History *history) {
    time_span span = {INT64_MAX, 0, 1};
    for (size_t i = 0; i < history->n_series; i++) {
        const Hydra__V1__Series *series = history->series[i];
        for (size_t j = 0; j < series->n_times_ms; j++) {
            int64_t time_ms = series->times_ms[j];
            span.first_ms = time_ms < span.first_ms ? time_ms : span.first_ms;
            span.last_ms = time_ms > span.last_ms ? time_ms : span.last_ms;
        }
        span.columns = series->n_times_ms > span.columns ? series->n_times_ms : span.columns;
    }
    span.columns = span.columns < CHART_WIDTH ? span.columns : CHART_WIDTH;
    return span;
}

/* Which of `count` evenly spaced marks from `least` to `most` is nearest. */
static size_t nearest_mark(double value, double least, double most, size_t count) {
    return most > least
               ? (size_t)((value - least) / (most - least) * (double)(count - 1) * 2 + 1) / 2
               : 0;
}

/* A bar for the mean in each stretch of time, and a space for a stretch with no value. */
static void add_chart(table *table, const Hydra__V1__Series *series, summary whole,
                      time_span span) {
    summary stretches[CHART_WIDTH] = {0};
    for (size_t i = 0; i < series->n_values && i < series->n_times_ms; i++) {
        summary_add(&stretches[nearest_mark((double)series->times_ms[i], (double)span.first_ms,
                                            (double)span.last_ms, span.columns)],
                    series->values[i]);
    }
    char chart[CHART_WIDTH * sizeof "█"] = "";
    char *end = chart;
    for (const summary *each = stretches; each < stretches + span.columns; each++) {
        end = stpcpy(end, each->count == 0 ? " "
                                           : bars[nearest_mark(each->sum / each->count, whole.least,
                                                               whole.most, COUNT_OF(bars))]);
    }
    table_add(table, "%s", chart);
}

static void add_series(table *table, const Hydra__V1__Series *series, time_span span) {
    summary whole = {0};
    for (size_t i = 0; i < series->n_values; i++) {
        summary_add(&whole, series->values[i]);
    }
    if (whole.count == 0) {
        return;
    }
    table_add(table, "%s", series->description);
    double shown[] = {series->values[series->n_values - 1], whole.least, whole.sum / whole.count,
                      whole.most};
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        table_add(table, "%s", quantity_of_gauge(series->name, shown[i]).text);
    }
    add_chart(table, series, whole, span);
}

static void print_history(const void *message) {
    const Hydra__V1__History *history = message;
    if (history->n_series == 0) {
        report_note("the manager holds no report from that node in that time");
        return;
    }
    time_span span = find_span(history);
    char *heading = format_text("OVER %s", duration_roughly(span.last_ms - span.first_ms).text);
    table table = table_with_headings(
        (const char *[]){"VALUE", "LAST", "LOWEST", "MEAN", "HIGHEST", heading, NULL});
    free(heading);
    for (size_t i = 0; i < history->n_series; i++) {
        add_series(&table, history->series[i], span);
    }
    table_print(&table);
}

static exit_status show_history(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__GetHistoryRequest request = HYDRA__V1__GET_HISTORY_REQUEST__INIT;
    request.node = invocation->arguments[0];
    request.whole_day = flag_given(invocation, "day");
    Hydra__V1__History *reply =
        hydra_v1_monitoring_get_history(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_monitoring_proto, reply, &status, print_history);
}

static exit_status run_node_history(const invocation *invocation) {
    hydra_status status;
    return hy_name_check(invocation->arguments[0], &status)
               ? with_manager(invocation, show_history)
               : report_usage(invocation, "%s", status.message);
}

const command node_history_command = {
    .name = "node history",
    .summary = "Chart a node's load, heat and power over time",
    .usage = "NAME [--day] [--json]",
    .description = "It covers the node's last 90 reports since the manager started. Each chart\n"
                   "runs from its own lowest value to its highest. --json gives every value.",
    .example = "hydractl node history node1 --day",
    .flags = (const flag[]){{"day", 0, NULL, "ten-minute means over the last day instead"},
                            JSON_FLAG,
                            {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_node_history,
};
