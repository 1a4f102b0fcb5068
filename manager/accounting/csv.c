/* Writing CSV. */
#include "manager/accounting/csv.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cluster/program/clock.h"
#include "cluster/program/units.h"

/* A spreadsheet that is set for another separator ignores the quotes, and splits at these. */
#define CELL_BREAKS ";\t\r\n"
#define SKIPPED_BEFORE_FORMULA " \"\t\r\n"

static void begin_cell(csv *csv) {
    if (csv->is_in_row) {
        fputc(',', csv->stream);
    }
    csv->is_in_row = true;
}

/* The full-width signs count in East Asian locales. */
static bool begins_formula(const char *text) {
    static const char *const signs[] = {"=", "+", "-", "@", "＝", "＋", "－", "＠", NULL};
    text += strspn(text, SKIPPED_BEFORE_FORMULA);
    const char *const *sign = signs;
    while (*sign && strncmp(text, *sign, strlen(*sign)) != 0) {
        sign++;
    }
    return *sign != NULL;
}

void csv_text(csv *csv, const char *text) {
    begin_cell(csv);
    fputc('"', csv->stream);
    for (const char *next = text; *next; next++) {
        if ((next == text || strchr(CELL_BREAKS, next[-1])) && begins_formula(next)) {
            fputc('\'', csv->stream);
        }
        if (*next == '"') {
            fputc('"', csv->stream);
        }
        fputc(*next, csv->stream);
    }
    fputc('"', csv->stream);
}

void csv_integer(csv *csv, int64_t value) {
    begin_cell(csv);
    fprintf(csv->stream, "%" PRId64, value);
}

void csv_units(csv *csv, int64_t microunits) {
    begin_cell(csv);
    fputs(units_exactly(microunits).text, csv->stream);
}

void csv_seconds(csv *csv, int64_t duration_ms) {
    begin_cell(csv);
    fprintf(csv->stream, "%" PRId64 ".%03" PRId64, duration_ms / MS_PER_SECOND,
            duration_ms % MS_PER_SECOND);
}

void csv_time(csv *csv, int64_t time_ms) {
    begin_cell(csv);
    time_t seconds = time_ms / MS_PER_SECOND;
    struct tm utc;
    char text[sizeof "2000-01-01T00:00:00Z"];
    if (time_ms != 0 && gmtime_r(&seconds, &utc) && strftime(text, sizeof text, "%FT%TZ", &utc)) {
        fputs(text, csv->stream);
    }
}

void csv_end_row(csv *csv) {
    fputs("\r\n", csv->stream);
    csv->is_in_row = false;
}
