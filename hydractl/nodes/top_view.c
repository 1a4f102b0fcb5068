/* What `top` shows. */
#include "hydractl/nodes/top_view.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "hydractl/nodes/node_table.h"

#define HOME "\033[H"
#define ERASE_LINE "\033[2K"
#define LINE_SIZE 1024

/* The summary, the footer, and a blank line and headings before each table. */
#define FIXED_ROWS 6

/* When not everything fits, jobs get at least one in this many rows. */
#define JOB_SHARE 3

/* For free(). */
static char *summarise(const Hydra__V1__ClusterStatus *cluster) {
    char problem[LINE_SIZE];
    return format_text(
        "%s%sNodes: %d up, %d down   CPUs: %d busy of %d   Jobs: %d   Waiting: %" PRId64,
        escape_text(cluster->problem, problem, sizeof problem), cluster->problem[0] ? "   " : "",
        cluster->nodes_up, cluster->nodes_down, cluster->busy_cpus, cluster->cpus,
        cluster->active_jobs, cluster->waiting_tasks);
}

static table job_table(const Hydra__V1__ListJobsResponse *listing) {
    table table = table_with_headings(
        (const char *[]){"JOB", "RUNNING", "FINISHED", "FAILED", "COMMAND", NULL});
    for (size_t i = 0; i < listing->n_jobs; i++) {
        const Hydra__V1__Job *job = listing->jobs[i];
        table_add(&table, "%" PRId64, job->id);
        table_add(&table, "%" PRId64, job->running_count);
        table_add(&table, "%" PRId64 "/%" PRId64, job->finished_count, job->task_count);
        table_add(&table, "%" PRId64, job->failed_count);
        table_add(&table, job->notice[0] ? "%s (%s)" : "%s%s", job->command, job->notice);
    }
    return table;
}

void top_print(const snapshot *snapshot) {
    char *summary = summarise(snapshot->cluster);
    printf("%s\n\n", summary);
    free(summary);
    table nodes = node_table(snapshot->nodes, ONLY_USE);
    table_print(&nodes);
    putchar('\n');
    table jobs = job_table(snapshot->jobs);
    table_print(&jobs);
}

/* ---- The screen ---- */

typedef struct screen {
    FILE *stream;
    terminal_size size;
    int row;
} screen;

static int least(int a, int b) {
    return a < b ? a : b;
}

static int most(int a, int b) {
    return a > b ? a : b;
}

/* Wrapping is off, so characters that are wider than one column cannot spill either. */
static void draw_line(screen *screen, const char *text, size_t size_bytes) {
    if (screen->row == screen->size.rows) {
        return;
    }
    char safe[LINE_SIZE];
    escape_bytes(text, size_bytes, safe, sizeof safe);
    int length = 0;
    for (int columns = 0; safe[length]; length++) {
        bool starts_character = (safe[length] & 0xc0) != 0x80;
        if (starts_character && ++columns > screen->size.columns) {
            break;
        }
    }
    fprintf(screen->stream, "%s" ERASE_LINE "%.*s", screen->row++ > 0 ? "\n" : HOME, length, safe);
}

static void draw_text(screen *screen, const char *text) {
    draw_line(screen, text, strlen(text));
}

/* A blank line, the headings, and `count` rows from `first`. */
static void draw_table(screen *screen, table table, int first, int count) {
    char *text;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));
    table_write(&table, stream);
    fclose(stream);
    draw_text(screen, "");
    int row = -1;
    for (char *line = must(text), *end; (end = strchr(line, '\n')); line = end + 1, row++) {
        if (row < 0 || (row >= first && row < first + count)) {
            draw_line(screen, line, (size_t)(end - line));
        }
    }
    free(text);
}

/* Returns what it could not show, for free(). */
static char *draw_snapshot(screen *screen, const snapshot *snapshot, int *first_node) {
    int room = most(screen->size.rows - FIXED_ROWS, 0);
    int node_count = (int)snapshot->nodes->n_nodes;
    int job_rows = least((int)snapshot->jobs->n_jobs, most(room - node_count, room / JOB_SHARE));
    int node_rows = least(node_count, room - job_rows);
    *first_node = most(least(*first_node, node_count - node_rows), 0);

    char *summary = summarise(snapshot->cluster);
    draw_text(screen, summary);
    free(summary);
    draw_table(screen, node_table(snapshot->nodes, ONLY_USE), *first_node, node_rows);
    draw_table(screen, job_table(snapshot->jobs), 0, job_rows);
    return node_rows == node_count
               ? copy_text("")
               : format_text("Nodes %d-%d of %d; arrows scroll. ", *first_node + 1,
                             *first_node + node_rows, node_count);
}

void top_draw(const snapshot *snapshot, terminal_size size, int *first_node, const char *footer) {
    char *frame;
    size_t frame_bytes;
    screen screen = {.stream = must(open_memstream(&frame, &frame_bytes)), .size = size};
    char *omitted = draw_snapshot(&screen, snapshot, first_node);
    while (screen.row < size.rows - 1) {
        draw_text(&screen, "");
    }
    char *last_line = format_text("%s%s", omitted, footer);
    draw_text(&screen, last_line);
    free(last_line);
    free(omitted);
    fclose(screen.stream);
    fwrite(must(frame), 1, frame_bytes, stdout);
    fflush(stdout);
    free(frame);
}
