/* Interleaving many nodes' output on one stream. */
#include "hydractl/nodes/line_writer.h"

#include <string.h>

#include "cluster/program/memory.h"

/* `data` is not empty, and has no newline but perhaps at its end. */
static void write_part(line_writer *writer, const line_source *source, const uint8_t *data,
                       size_t size) {
    if (writer->mid_line != source) {
        if (writer->mid_line) {
            fputc('\n', writer->stream);
        }
        if (writer->labels) {
            fprintf(writer->stream, "%s: ", source->name);
        }
    }
    fwrite(data, 1, size, writer->stream);
    writer->mid_line = data[size - 1] == '\n' ? NULL : source;
}

static void write_held(line_writer *writer, line_source *source) {
    if (source->held_bytes > 0) {
        write_part(writer, source, source->held, source->held_bytes);
    }
    free(source->held);
    source->held = NULL;
    source->held_bytes = 0;
}

void line_writer_add(line_writer *writer, line_source *source, const uint8_t *data,
                     size_t size_bytes) {
    while (size_bytes > 0) {
        const uint8_t *newline = memchr(data, '\n', size_bytes);
        size_t size = newline ? (size_t)(newline - data) + 1 : size_bytes;
        if (newline || source->held_bytes + size > HELD_LINE_MAX_BYTES) {
            write_held(writer, source);
            write_part(writer, source, data, size);
        } else {
            source->held = must(realloc(source->held, source->held_bytes + size));
            memcpy(source->held + source->held_bytes, data, size);
            source->held_bytes += size;
        }
        data += size;
        size_bytes -= size;
    }
}

void line_writer_end(line_writer *writer, line_source *source) {
    write_held(writer, source);
    if (writer->labels && writer->mid_line == source) {
        fputc('\n', writer->stream);
        writer->mid_line = NULL;
    }
}
