/* Interleaving many nodes' output on one stream, a whole line at a time. */
#ifndef HYDRACTL_NODES_LINE_WRITER_H
#define HYDRACTL_NODES_LINE_WRITER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* A longer line is written in parts, and is broken if another node writes between them. */
#define HELD_LINE_MAX_BYTES (1024 * 1024)

/* One node's side of a writer. Start with only `name` set. */
typedef struct line_source {
    const char *name;
    uint8_t *held; /* the start of a line */
    size_t held_bytes;
} line_source;

typedef struct line_writer {
    FILE *stream;
    bool labels;                 /* starts each line with "NAME: " */
    const line_source *mid_line; /* whose line is unfinished on the stream */
} line_writer;

void line_writer_add(line_writer *writer, line_source *source, const uint8_t *data,
                     size_t size_bytes);

/* Writes and frees what the source holds. A labelled last line gets the newline that it lacks. */
void line_writer_end(line_writer *writer, line_source *source);

#endif
