/* Writing CSV, as RFC 4180 has it, that a spreadsheet can open safely. */
#ifndef HYDRA_MANAGER_ACCOUNTING_CSV_H
#define HYDRA_MANAGER_ACCOUNTING_CSV_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Start with only `stream` set. */
typedef struct csv {
    FILE *stream;
    bool is_in_row;
} csv;

/* Quoted, with an apostrophe wherever a spreadsheet could otherwise see a formula begin. */
void csv_text(csv *csv, const char *text);

void csv_integer(csv *csv, int64_t value);
void csv_units(csv *csv, int64_t microunits);
void csv_seconds(csv *csv, int64_t duration_ms);

/* ISO 8601 in UTC, or nothing for 0. */
void csv_time(csv *csv, int64_t time_ms);

void csv_end_row(csv *csv);

#endif
