/* The index that "job fetch" writes. */
#include "hydractl/jobs/job_index.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"

/* A spreadsheet runs such a cell, unless an apostrophe comes first. */
static bool looks_like_formula(const char *text) {
    text += strspn(text, " ");
    char *end;
    strtod(text, &end);
    bool is_number = *end == '\0' && !text[strspn(text, "+-.0123456789eE")];
    return text[0] && strchr("=+-@", text[0]) && !is_number;
}

static void write_cell(FILE *index, ProtobufCBinaryData bytes) {
    size_t size = strlen("\\xff") * bytes.len + sizeof "........";
    char *text = escape_bytes(bytes.data, bytes.len, allocate(size, 1), size);
    const char *quote = strpbrk(text, ",;\" ") ? "\"" : "";
    fprintf(index, ",%s%s", quote, looks_like_formula(text) ? "'" : "");
    for (const char *next = text; *next; next++) {
        if (*next == '"') {
            fputc('"', index);
        }
        fputc(*next, index);
    }
    fputs(quote, index);
    free(text);
}

void job_index_write_header(FILE *index) {
    fputs("task,entry,status,exit_status,cause,node,attempt,seconds,peak_memory_bytes\n", index);
}

void job_index_write_row(FILE *index, const Hydra__V1__Result *result) {
    const Hydra__V1__Outcome *outcome = result->outcome;
    bool succeeded = outcome_succeeded(outcome);
    fprintf(index, "%" PRId64, result->task_id);
    write_cell(index, result->entry);
    fputs(succeeded ? ",succeeded," : ",failed,", index);
    if (outcome->kind == HYDRA__V1__OUTCOME__KIND__EXITED) {
        fprintf(index, "%d", outcome->code);
    }
    char *cause = outcome_describe(outcome);
    write_cell(index, text_as_bytes(succeeded ? "" : cause));
    free(cause);
    write_cell(index, text_as_bytes(result->node));
    fprintf(index, ",%d,%.3f,", result->attempt, (double)outcome->wall_ms / MS_PER_SECOND);
    if (outcome->peak_memory_bytes > 0) {
        fprintf(index, "%" PRId64, outcome->peak_memory_bytes);
    }
    fputc('\n', index);
}
