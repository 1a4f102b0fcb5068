/* Listings of the manager's replies. */
#include "hydractl/table.h"

#include <hydra/json.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "hydractl/report.h"

#define COLUMN_GAP 2

table table_with_headings(const char *const *headings) {
    table table = {0};
    for (; *headings; headings++) {
        table_add(&table, "%s", *headings);
        table.column_count++;
    }
    return table;
}

HYDRA_PRINTF(2, 0) static void add_cell(table *table, const char *format, va_list arguments) {
    char *text;
    int length = vasprintf(&text, format, arguments);
    if (length < 0) {
        out_of_memory();
    }
    size_t safe_size = ((size_t)length + 2) * strlen("\\xNN");
    table->cells = grow(table->cells, table->cell_count, sizeof *table->cells);
    table->cells[table->cell_count++] =
        escape_text(length > 0 ? text : "-", allocate(safe_size, 1), safe_size);
    free(text);
}

void table_add(table *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_cell(table, format, arguments);
    va_end(arguments);
}

void table_add_field(table *table, const char *label, const char *format, ...) {
    table_add(table, "%s", label);
    va_list arguments;
    va_start(arguments, format);
    add_cell(table, format, arguments);
    va_end(arguments);
}

void table_add_names(table *table, char *const *names, size_t count) {
    char *text;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));
    for (size_t i = 0; i < count; i++) {
        fprintf(stream, "%s%s", i > 0 ? "," : "", names[i]);
    }
    fclose(stream);
    table_add(table, "%s", text);
    free(text);
}

void table_add_date(table *table, int64_t time_ms) {
    time_t seconds = time_ms / MS_PER_SECOND;
    struct tm local;
    char date[sizeof "2000-01-01 00:00"] = "";
    if (localtime_r(&seconds, &local) && !strftime(date, sizeof date, "%F %R", &local)) {
        date[0] = '\0';
    }
    table_add(table, "%s", date);
}

void table_print(table *table) {
    table_write(table, stdout);
}

/* A cell is valid UTF-8. */
static size_t count_characters(const char *cell) {
    size_t count = 0;
    for (; *cell; cell++) {
        count += (*cell & 0xc0) != 0x80;
    }
    return count;
}

void table_write(table *table, FILE *stream) {
    size_t *widths = allocate(table->column_count, sizeof *widths);
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t *width = &widths[i % table->column_count];
        size_t length = count_characters(table->cells[i]);
        *width = length > *width ? length : *width;
    }
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->column_count;
        if (column + 1 < table->column_count) {
            size_t gap = widths[column] - count_characters(table->cells[i]) + COLUMN_GAP;
            fprintf(stream, "%s%*s", table->cells[i], (int)gap, "");
        } else {
            fprintf(stream, "%s\n", table->cells[i]);
        }
    }
    free(widths);
    table_discard(table);
}

void table_discard(table *table) {
    for (size_t i = 0; i < table->cell_count; i++) {
        free(table->cells[i]);
    }
    free(table->cells);
    *table = (struct table){0};
}

exit_status print_as_json(const hydra_proto_file *file, const ProtobufCMessage *message) {
    hydra_status status;
    hydra_json_options options = {.indent = true, .write_defaults = true};
    hydra_schema *schema = hydra_schema_create(&file, 1, &status);
    char *json = schema ? hydra_json_from_message(schema, message, &options, &status) : NULL;
    hydra_schema_destroy(schema);
    if (!json) {
        return report_status(&status);
    }
    puts(json);
    free(json);
    return EXIT_OK;
}
