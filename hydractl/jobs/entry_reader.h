/* Reading a job's entries as they come: lines, NUL-ended items, or the rows of a table. */
#ifndef HYDRACTL_JOBS_ENTRY_READER_H
#define HYDRACTL_JOBS_ENTRY_READER_H

#include "hydractl/jobs/table_row.h"

typedef struct entry_format {
    row_syntax syntax; /* with no separator, the entries have no columns */
    bool has_header;
} entry_format;

typedef struct entry {
    char *text;
    word_list columns;
} entry;

void entry_free(entry *entry);

typedef struct entry_reader {
    const char *name; /* of the input, for messages */
    int fd;
    entry_format format;
    word_list column_names;
    size_t column_count; /* 0 if it is not a table, or an empty one */
    int64_t line;        /* on which the last entry, or the fault, starts */

    /* The rest is private. */
    bool is_text; /* drops a byte order mark, and the CR of a CRLF */
    uint8_t *buffer;
    size_t start; /* of what is not yet taken */
    size_t end;
    bool at_end;
    int read_error;
    int64_t lines_passed;
    entry first_row; /* read ahead to count the columns */
} entry_reader;

/* "-" is standard input. For a table it waits for the first row. Close it even if this fails. */
bool entry_reader_open(entry_reader *reader, const char *file, entry_format format,
                       hydra_status *status);
void entry_reader_close(entry_reader *reader);

typedef enum entry_step {
    ENTRY_TAKEN, /* it is the caller's to free */
    ENTRY_NEEDS_INPUT,
    ENTRY_END,
    ENTRY_FAULT,
} entry_step;

/* Never blocks. */
entry_step entry_reader_next(entry_reader *reader, entry *entry, hydra_status *status);

/* Reads once, after ENTRY_NEEDS_INPUT. */
void entry_reader_fill(entry_reader *reader);

/* Puts the current line's number and the input's name before a fault. Returns false. */
bool entry_reader_locate(const entry_reader *reader, hydra_status *status);

#endif
