/* The debugged program's source, as its nodes have it. */
#include <string.h>

#include "cluster/program/memory.h"
#include "hydractl/debug/session.h"
#include "hydractl/report.h"

#define TAB_COLUMNS 8

static bool load(debug_session *session, const char *file, hydra_status *status) {
    if (session->source && !strcmp(session->source_file, file)) {
        return true;
    }
    Hydra__V1__ReadSourceRequest request = HYDRA__V1__READ_SOURCE_REQUEST__INIT;
    request.job_id = session->job->id;
    request.file = (char *)file;
    free(session->source_file);
    hydra_message_free(session->source);
    session->source_file = copy_text(file);
    session->source =
        hydra_v1_debugging_read_source(session->job->channel, &request, &debug_call, status);
    return session->source != NULL;
}

static void print_line(int number, const uint8_t *start, size_t size_bytes) {
    size_bytes -= size_bytes > 0 && start[size_bytes - 1] == '\r';
    char *line = copy_bytes(start, size_bytes);
    printf("%6d  ", number);
    size_t column = 0;
    for (char *rest = line; rest;) {
        const char *piece = strsep(&rest, "\t");
        print_text(stdout, piece);
        column += strlen(piece);
        if (rest) {
            column += (size_t)printf("%*s", (int)(TAB_COLUMNS - column % TAB_COLUMNS), "");
        }
    }
    putchar('\n');
    free(line);
}

bool listing_show(debug_session *session, const char *file, int first, int last,
                  hydra_status *status) {
    if (!load(session, file, status)) {
        return false;
    }
    ProtobufCBinaryData text = session->source->text;
    int number = 0;
    for (size_t start = 0; start < text.len && number < last;) {
        const uint8_t *end = memchr(text.data + start, '\n', text.len - start);
        size_t size_bytes = end ? (size_t)(end - text.data) - start : text.len - start;
        if (++number >= first) {
            print_line(number, text.data + start, size_bytes);
        }
        start += size_bytes + 1;
    }
    return number >= first || hydra_status_set(status, HYDRA_OUT_OF_RANGE, "%s has only %d lines",
                                               basename(file), number);
}

static bool path_ends_with(const char *whole, const char *name) {
    size_t whole_length = strlen(whole);
    size_t length = strlen(name);
    return length <= whole_length && !strcmp(whole + whole_length - length, name) &&
           (length == whole_length || whole[whole_length - length - 1] == '/');
}

char *listing_find_file(const debug_session *session, const char *name, hydra_status *status) {
    Hydra__V1__ListSourcesResponse *sources = ask_for_sources(session->job, status);
    if (!sources) {
        return NULL;
    }
    size_t count = 0;
    const char *found = NULL;
    for (size_t i = 0; i < sources->n_files; i++) {
        if (path_ends_with(sources->files[i], name)) {
            found = sources->files[i];
            count++;
        }
    }
    if (count != 1) {
        hydra_status_set(status, HYDRA_NOT_FOUND, "%s source file is called %s: see \"sources\"",
                         count ? "more than one" : "no", name);
    }
    char *file = count == 1 ? copy_text(found) : NULL;
    hydra_message_free(sources);
    return file;
}
