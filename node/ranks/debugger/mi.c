/* The syntax of gdb's machine interface. */
#include "node/ranks/debugger/mi.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"

#define OCTAL_DIGITS 3

typedef struct parser {
    const char *at;
    const char *end;
    char *output; /* Each name and string takes no more than it and its delimiter did. */
    size_t value_count;
} parser;

static bool is_between(const parser *parser, char first, char last) {
    return parser->at < parser->end && *parser->at >= first && *parser->at <= last;
}

static bool is_at(const parser *parser, char character) {
    return is_between(parser, character, character);
}

static bool take(parser *parser, char character) {
    bool is_there = is_at(parser, character);
    parser->at += is_there;
    return is_there;
}

static void skip_token(parser *parser) {
    while (is_between(parser, '0', '9')) {
        parser->at++;
    }
}

static bool is_at_name(const parser *parser) {
    return is_between(parser, 'a', 'z') || is_between(parser, 'A', 'Z') ||
           is_between(parser, '0', '9') || is_at(parser, '-') || is_at(parser, '_');
}

static const char *read_name(parser *parser) {
    const char *name = parser->output;
    while (is_at_name(parser)) {
        *parser->output++ = *parser->at++;
    }
    *parser->output++ = '\0';
    return name;
}

/* Something follows the backslash. */
static char read_escape(parser *parser) {
    if (is_between(parser, '0', '7')) {
        unsigned code = 0;
        for (int i = 0; i < OCTAL_DIGITS && is_between(parser, '0', '7'); i++) {
            code = code * 8 + (unsigned)(*parser->at++ - '0');
        }
        return (char)code;
    }
    static const char letters[] = "abefnrtv";
    static const char meanings[] = "\a\b\033\f\n\r\t\v";
    const char *letter = strchr(letters, *parser->at);
    char character = *parser->at++;
    if (letter) {
        character = meanings[letter - letters];
    }
    return character;
}

static bool read_string(parser *parser, mi_value *value) {
    if (!take(parser, '"')) {
        return false;
    }
    value->text = parser->output;
    while (parser->at < parser->end && !is_at(parser, '"')) {
        char character = *parser->at++;
        if (character == '\\' && parser->at < parser->end) {
            character = read_escape(parser);
        }
        *parser->output++ = (char)(character ? character : '?');
    }
    *parser->output++ = '\0';
    return take(parser, '"');
}

static bool read_items(parser *parser, mi_value *parent, int depth);

static bool read_value(parser *parser, mi_value *value, int depth) {
    value->name = "";
    if (is_at_name(parser)) {
        value->name = read_name(parser);
        if (!take(parser, '=')) {
            return false;
        }
    }
    if (take(parser, '{')) {
        return take(parser, '}') || (read_items(parser, value, depth + 1) && take(parser, '}'));
    }
    if (take(parser, '[')) {
        return take(parser, ']') || (read_items(parser, value, depth + 1) && take(parser, ']'));
    }
    return read_string(parser, value);
}

static bool read_items(parser *parser, mi_value *parent, int depth) {
    mi_value **link = &parent->first;
    do {
        if (depth > MI_MAX_DEPTH || ++parser->value_count > MI_MAX_VALUES) {
            return false;
        }
        *link = allocate(1, sizeof **link);
        if (!read_value(parser, *link, depth)) {
            return false;
        }
        link = &(*link)->next;
    } while (take(parser, ','));
    return true;
}

static bool read_record(parser *parser, mi_record *record) {
    skip_token(parser);
    if (parser->at == parser->end) {
        return false;
    }
    record->kind = (mi_kind)(unsigned char)*parser->at++;
    switch (record->kind) {
    case MI_CONSOLE:
    case MI_TARGET:
    case MI_LOG:
        record->body.name = "";
        return read_string(parser, &record->body);
    case MI_RESULT:
    case MI_EXECUTION:
    case MI_PROGRESS:
    case MI_NOTICE:
        record->body.name = read_name(parser);
        return record->body.name[0] && (!take(parser, ',') || read_items(parser, &record->body, 1));
    default:
        return false;
    }
}

mi_record *mi_parse(const char *line, size_t size_bytes) {
    if (size_bytes == 0 || size_bytes > MI_MAX_LINE_BYTES) {
        return NULL;
    }
    mi_record *record = allocate(1, sizeof *record + size_bytes + 1);
    parser parser = {.at = line, .end = line + size_bytes, .output = record->storage};
    if (!read_record(&parser, record) || parser.at != parser.end) {
        mi_record_free(record);
        return NULL;
    }
    return record;
}

static void free_items(mi_value *item) {
    while (item) {
        mi_value *next = item->next;
        free_items(item->first);
        free(item);
        item = next;
    }
}

void mi_record_free(mi_record *record) {
    if (record) {
        free_items(record->body.first);
        free(record);
    }
}

bool mi_is_result(const char *line, size_t size_bytes) {
    parser parser = {.at = line, .end = line + size_bytes};
    skip_token(&parser);
    return is_at(&parser, MI_RESULT);
}

const mi_value *mi_find(const mi_value *parent, const char *name) {
    const mi_value *item = parent ? parent->first : NULL;
    while (item && strcmp(item->name, name) != 0) {
        item = item->next;
    }
    return item;
}

const mi_value *mi_items(const mi_value *parent, const char *name) {
    const mi_value *list = mi_find(parent, name);
    return list ? list->first : NULL;
}

const char *mi_text(const mi_value *parent, const char *name) {
    const mi_value *item = mi_find(parent, name);
    return item && item->text ? item->text : "";
}

int mi_number(const mi_value *parent, const char *name) {
    long number = strtol(mi_text(parent, name), NULL, 10);
    return number > 0 && number <= INT_MAX ? (int)number : 0;
}

uint64_t mi_address(const mi_value *parent, const char *name) {
    return strtoull(mi_text(parent, name), NULL, 16);
}

char *mi_quote(const char *text) {
    char *quoted = allocate(strlen(text) * (1 + OCTAL_DIGITS) + sizeof "\"\"", 1);
    char *output = quoted;
    *output++ = '"';
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\') {
            output += sprintf(output, "\\%03o", *at);
        } else {
            *output++ = (char)*at;
        }
    }
    *output = '"';
    return quoted;
}
