/* Reading a job's entries as they come. */
#include "hydractl/jobs/entry_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydractl/jobs/console.h"

/* Room for the longest entry, and as much again to read. */
#define BUFFER_BYTES (2 * ENTRY_MAX_BYTES)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void entry_free(entry *entry) {
    free(entry->text);
    word_list_free(&entry->columns);
    entry->text = NULL;
}

bool entry_reader_locate(const entry_reader *reader, hydra_status *status) {
    return hydra_status_set(status, status->code, "%s %" PRId64 " of %s: %s",
                            reader->format.syntax.terminator ? "line" : "item", reader->line,
                            reader->name, status->message);
}

static entry_step refuse(const char *cause, hydra_status *status) {
    hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s", cause);
    return ENTRY_FAULT;
}

void entry_reader_fill(entry_reader *reader) {
    reader->end -= reader->start;
    memmove(reader->buffer, reader->buffer + reader->start, reader->end);
    reader->start = 0;
    ssize_t size = read(reader->fd, reader->buffer + reader->end, BUFFER_BYTES - reader->end);
    if (size < 0 && errno == EAGAIN) {
        poll(&(struct pollfd){reader->fd, POLLIN, 0}, 1, -1);
    } else if (size < 0 && errno != EINTR) {
        reader->read_error = errno;
    }
    reader->end += size > 0 ? (size_t)size : 0;
    reader->at_end = size == 0;
}

/* ---- Records: lines, or a row's several lines ---- */

static bool is_comment(ProtobufCBinaryData text) {
    size_t blanks = 0;
    while (blanks < text.len && text.data[blanks] == ' ') {
        blanks++;
    }
    return blanks < text.len && text.data[blanks] == '#';
}

static ProtobufCBinaryData unread_text(const entry_reader *reader) {
    ProtobufCBinaryData text = {reader->end - reader->start, reader->buffer + reader->start};
    size_t mark_bytes = strlen(BYTE_ORDER_MARK);
    if (reader->is_text && reader->lines_passed == 0 && text.len >= mark_bytes &&
        !memcmp(text.data, BYTE_ORDER_MARK, mark_bytes)) {
        return (ProtobufCBinaryData){text.len - mark_bytes, text.data + mark_bytes};
    }
    return text;
}

static size_t measure_record(row_syntax syntax, ProtobufCBinaryData text) {
    if (syntax.separator && !is_comment(text)) {
        return table_row_measure(syntax, text);
    }
    const uint8_t *end = memchr(text.data, syntax.terminator, text.len);
    return end ? (size_t)(end - text.data) : text.len;
}

static void pass_record(entry_reader *reader, ProtobufCBinaryData record) {
    row_syntax syntax = reader->format.syntax;
    size_t end = (size_t)(record.data - reader->buffer) + record.len;
    reader->start = end + (end < reader->end);
    reader->lines_passed++;
    for (size_t i = 0; syntax.separator && i < record.len; i++) {
        reader->lines_passed += record.data[i] == (uint8_t)syntax.terminator;
    }
}

static bool ends_in_return(const entry_reader *reader, ProtobufCBinaryData record) {
    return reader->format.syntax.terminator == '\n' && record.len > 0 &&
           record.data[record.len - 1] == '\r';
}

static entry_step take_record(entry_reader *reader, char **text, hydra_status *status) {
    ProtobufCBinaryData unread = unread_text(reader);
    ProtobufCBinaryData record = {measure_record(reader->format.syntax, unread), unread.data};
    reader->line = reader->lines_passed + 1;
    if (bytes_hold_nul(record)) {
        return refuse("it holds a NUL, which no program can be given (add -0 if NULs end the "
                      "entries, and save UTF-16 text as UTF-8)",
                      status);
    }
    if (record.len > ENTRY_MAX_BYTES) {
        return refuse(reader->format.syntax.separator
                          ? "it is longer than 1 MiB, or a quote in it is never closed"
                          : "it is longer than 1 MiB",
                      status);
    }
    if (record.len == unread.len && !reader->at_end) {
        return reader->read_error ? refuse(strerror(reader->read_error), status)
                                  : ENTRY_NEEDS_INPUT;
    }
    if (unread.len == 0) {
        return ENTRY_END;
    }
    pass_record(reader, record);
    if (ends_in_return(reader, record) && reader->is_text) {
        record.len--;
    } else if (ends_in_return(reader, record) && reader->line == 1) {
        console_note("line 1 ends in a carriage return, which stays in its entry; --each-line "
                     "FILE reads Windows text");
    }
    *text = copy_bytes(record.data, record.len);
    return ENTRY_TAKEN;
}

/* ---- Rows ---- */

/* Spreadsheets write an empty row as its separators. */
static bool is_empty_row(const entry *row) {
    for (size_t i = 0; i < row->columns.count; i++) {
        if (row->columns.words[i].len > 0) {
            return false;
        }
    }
    return !strchr(row->text, '"');
}

/* A row such as "#ff0000,red" must not vanish without a word. */
static void note_if_like_row(const entry_reader *reader, entry *comment) {
    if (reader->column_count > 1 && !strstr(comment->text, "# ") &&
        table_row_split(reader->format.syntax, comment->text, &comment->columns, NULL) &&
        comment->columns.count == reader->column_count) {
        console_note("line %" PRId64 " of %s is taken as a comment; if it is a row, put its first "
                     "field in quotes",
                     reader->line, reader->name);
    }
}

static entry_step take_row(entry_reader *reader, entry *row, hydra_status *status) {
    entry_step step;
    while ((step = take_record(reader, &row->text, status)) == ENTRY_TAKEN) {
        if (is_comment(text_as_bytes(row->text))) {
            note_if_like_row(reader, row);
        } else if (!table_row_split(reader->format.syntax, row->text, &row->columns, status)) {
            return ENTRY_FAULT;
        } else if (!is_empty_row(row)) {
            break;
        }
        entry_free(row);
    }
    if (step == ENTRY_TAKEN && reader->column_count && row->columns.count != reader->column_count) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                         "it has %zu column%s, but the %s has %zu (a field that holds the "
                         "separator needs quotes, and a line of text needs a # before it)",
                         row->columns.count, row->columns.count == 1 ? "" : "s",
                         reader->format.has_header ? "header" : "first row", reader->column_count);
        return ENTRY_FAULT;
    }
    return step;
}

entry_step entry_reader_next(entry_reader *reader, entry *entry, hydra_status *status) {
    *entry = reader->first_row;
    reader->first_row = (struct entry){0};
    if (entry->text) {
        return ENTRY_TAKEN;
    }
    entry_step step = reader->format.syntax.separator ? take_row(reader, entry, status)
                                                      : take_record(reader, &entry->text, status);
    if (step == ENTRY_FAULT) {
        entry_free(entry);
        entry_reader_locate(reader, status);
    }
    return step;
}

/* ---- Opening ---- */

static bool check_names(const entry_reader *reader, hydra_status *status) {
    const word_list *names = &reader->column_names;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = (const char *)names->words[i].data;
        for (size_t j = 0; name[0] && j < i; j++) {
            if (!strcmp(name, (const char *)names->words[j].data)) {
                hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                 "columns %zu and %zu are both called \"%.100s\": rename one",
                                 j + 1, i + 1, name);
                return entry_reader_locate(reader, status);
            }
        }
    }
    return true;
}

static bool read_first_row(entry_reader *reader, hydra_status *status) {
    entry row;
    entry_step step;
    while ((step = entry_reader_next(reader, &row, status)) == ENTRY_NEEDS_INPUT) {
        entry_reader_fill(reader);
    }
    if (step == ENTRY_END && reader->format.has_header) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "%s is empty, but --header needs a row of names", reader->name);
    }
    reader->column_count = row.columns.count;
    if (reader->format.has_header) {
        reader->column_names = row.columns;
        free(row.text);
    } else {
        reader->first_row = row;
    }
    return step != ENTRY_FAULT && check_names(reader, status);
}

bool entry_reader_open(entry_reader *reader, const char *file, entry_format format,
                       hydra_status *status) {
    bool is_named = strcmp(file, "-") != 0;
    *reader = (entry_reader){
        .name = is_named ? file : "the input",
        .format = format,
        .is_text = format.syntax.separator || (is_named && format.syntax.terminator == '\n'),
        .buffer = allocate(BUFFER_BYTES, 1),
    };
    reader->fd = is_named ? open(file, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (reader->fd < 0) {
        return hy_file_error(status, "read", file);
    }
    if (isatty(reader->fd)) {
        console_note("reading one task from each line of the terminal; Ctrl-D ends them");
    }
    return !format.syntax.separator || read_first_row(reader, status);
}

void entry_reader_close(entry_reader *reader) {
    if (reader->fd > STDIN_FILENO) {
        close(reader->fd);
    }
    entry_free(&reader->first_row);
    word_list_free(&reader->column_names);
    free(reader->buffer);
}
