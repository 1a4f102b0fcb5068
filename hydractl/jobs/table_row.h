/* Splitting one row of a parameter table, which is CSV with any separator. */
#ifndef HYDRACTL_JOBS_TABLE_ROW_H
#define HYDRACTL_JOBS_TABLE_ROW_H

#include "cluster/program/placeholders.h"

typedef struct row_syntax {
    const char *separator;
    char terminator; /* of a row: a newline or a NUL */
} row_syntax;

/* The length of the row that starts `text`, up to a terminator outside quotes or else to the end.
 */
size_t table_row_measure(row_syntax syntax, ProtobufCBinaryData text);

/* Adds the fields of a row, which has no NUL, without their quotes or the blanks around them. */
bool table_row_split(row_syntax syntax, const char *row, word_list *fields, hydra_status *status);

#endif
