/* Listings of the manager's replies: aligned columns for people, and JSON for programs. */
#ifndef HYDRACTL_TABLE_H
#define HYDRACTL_TABLE_H

#include <hydra/message.h>
#include <stdio.h>

#include "hydractl/command.h"

#define JSON_FLAG                                                                                  \
    { "json", 0, NULL, "print JSON" }

/* Start with only `column_count` set, and add cells row by row. */
typedef struct table {
    size_t column_count;
    char **cells;
    size_t cell_count;
} table;

/* A table whose first row is `headings`, which end with NULL. */
table table_with_headings(const char *const *headings);

/* Control characters are escaped, and empty text becomes "-". */
void table_add(table *table, const char *format, ...) HYDRA_PRINTF(2, 3);

/* Adds a row to a table of two columns. */
void table_add_field(table *table, const char *label, const char *format, ...) HYDRA_PRINTF(3, 4);

/* One cell, with commas between. */
void table_add_names(table *table, char *const *names, size_t count);

/* In local time. `time_ms` counts from 1970. */
void table_add_date(table *table, int64_t time_ms);

/* Prints the table and frees its cells. */
void table_print(table *table);
void table_write(table *table, FILE *stream);

/* Only frees them. */
void table_discard(table *table);

/* `file` defines the message's type. */
exit_status print_as_json(const hydra_proto_file *file, const ProtobufCMessage *message);

#endif
