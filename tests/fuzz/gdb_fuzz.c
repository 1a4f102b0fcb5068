/*
 * gdb's output, which a debugged program can influence: a line that parses can be written out and
 * parsed to the same, and its frames make valid messages. Any text is quoted as one string.
 */
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "node/ranks/debugger/mi.h"
#include "node/ranks/debugger/parts.h"
#include "node/ranks/debugger/program.h"
#include "tests/fuzz/fuzz.h"

void fuzz_make_seeds(void) {
    static const char *const lines[] = {
        "7^done,stack=[frame={level=\"0\",addr=\"0x10\",func=\"f\",fullname=\"/a.c\",line=\"3\"}]",
        "^done,stack=[frame={addr=\"0x20\",from=\"/lib/libc.so.6\"}],names=[\"a\",\"\"],none={}",
        "*stopped,reason=\"signal-received\",frame={func=\"caf\\303\\251\\377\",args=[]}",
        "=library-loaded,target-name=\"/usr/lib/a.so\",ranges=[{from=\"0x1\",to=\"0x30\"}]",
        "^error,msg=\"No symbol \\\"a\\\".\\n\"",
        "~\"\\t\\e\\\\\\0\"",
        "(gdb) ",
    };
    for (size_t i = 0; i < COUNT(lines); i++) {
        fuzz_add_seed(BYTES(""), (slice){(const uint8_t *)lines[i], strlen(lines[i])});
    }
}

static void write_string(FILE *stream, const char *text) {
    char *quoted = mi_quote(text);
    fputs(quoted, stream);
    free(quoted);
}

static void write_items(FILE *stream, const mi_value *item, int depth) {
    for (; item; item = item->next) {
        require(depth <= MI_MAX_DEPTH);
        fprintf(stream, "%s%s", item->name, item->name[0] ? "=" : "");
        if (item->text) {
            write_string(stream, item->text);
        } else {
            fputc('[', stream);
            write_items(stream, item->first, depth + 1);
            fputc(']', stream);
        }
        fputs(item->next ? "," : "", stream);
    }
}

static char *write_record(const mi_record *record) {
    char *line;
    size_t size_bytes;
    FILE *stream = must(open_memstream(&line, &size_bytes));
    fprintf(stream, "%c%s%s", record->kind, record->body.name, record->body.first ? "," : "");
    if (record->body.text) {
        write_string(stream, record->body.text);
    }
    write_items(stream, record->body.first, 1);
    require(fclose(stream) == 0);
    return line;
}

static void require_same_values(const mi_value *first, const mi_value *second) {
    for (; first && second; first = first->next, second = second->next) {
        require(strcmp(first->name, second->name) == 0);
        require(first->text && second->text ? strcmp(first->text, second->text) == 0
                                            : first->text == second->text);
        require_same_values(first->first, second->first);
    }
    require(!first && !second);
}

static void require_valid_frames(const program *program, const mi_value *value) {
    for (; value; value = value->next) {
        if (value->first) {
            Hydra__V1__Frame *frame = program_describe_frame(program, value);
            require(frame->library[0] || (frame->place->file[0] && frame->place->line > 0));
            /* A copy is decoded, which checks its strings. */
            hydra_message_free(copy_message(&frame->base));
            part_free(frame);
            require_valid_frames(program, value->first);
        }
    }
}

static void check_record(const mi_record *record) {
    char *line = write_record(record);
    mi_record *again = mi_parse(line, strlen(line));
    require(again && again->kind == record->kind);
    require_same_values(&record->body, &again->body);
    mi_record_free(again);
    free(line);

    program program = {0};
    program_note(&program, &record->body);
    require_valid_frames(&program, &record->body);
    program_forget_libraries(&program);
}

static void check_quoting(slice input) {
    char *text = copy_bytes(input.data, input.size);
    char *quoted = mi_quote(text);
    for (const char *at = quoted; *at; at++) {
        require(*at >= ' ' && *at <= '~');
    }
    char *line = format_text("~%s", quoted);
    mi_record *record = mi_parse(line, strlen(line));
    require(record && strcmp(record->body.text, text) == 0);
    mi_record_free(record);
    free(line);
    free(quoted);
    free(text);
}

void fuzz_one(slice input) {
    if (input.size == 0) {
        return;
    }
    mi_record *record = mi_parse((const char *)input.data, input.size);
    if (record) {
        require(mi_is_result((const char *)input.data, input.size) == (record->kind == MI_RESULT));
        check_record(record);
    }
    mi_record_free(record);
    check_quoting(input);
}
