/*
 * JSON's syntax, read on demand with no tree. Numbers stay text, so that no digit is lost.
 * Functions that take a path fail with the status set.
 */
#ifndef HYDRA_CODEC_JSON_SCANNER_H
#define HYDRA_CODEC_JSON_SCANNER_H

#include "rpc/codec/json/conversion.h"

typedef enum json_kind {
    JSON_INVALID,
    JSON_NULL,
    JSON_BOOL,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
} json_kind;

/* A copy remembers a place to come back to. */
typedef struct scanner {
    conversion *conversion;
    const uint8_t *start;
    const uint8_t *next;
    const uint8_t *end;
} scanner;

scanner hy_scanner_start(conversion *conversion, slice json);
bool hy_scan_end(scanner *scanner);

/* What the next value is. It stays unread. */
json_kind hy_scan_peek(scanner *scanner);

/* Fails with "expected WHAT", and what is there instead. */
bool hy_scan_expected(scanner *scanner, const char *what, const field_path *path);

/* Each reads a value of the kind that hy_scan_peek() has just returned. */
void hy_scan_null(scanner *scanner);
bool hy_scan_bool(scanner *scanner);
slice hy_scan_number(scanner *scanner);
/* `text` is valid UTF-8, and lies in the JSON or in the conversion's arena. */
bool hy_scan_string(scanner *scanner, slice *text, const field_path *path);

/* Passes over any value. */
bool hy_scan_skip(scanner *scanner, const field_path *path);

/* The progress through an array or an object. Start with a zeroed one, at the opening bracket. */
typedef struct json_sequence {
    size_t count;
    slice key;
    bool complete; /* the closing bracket has been read, so no failure ended the loop */
} json_sequence;

/* Each returns true when a value is next, which the caller must read. */
bool hy_scan_element(scanner *scanner, json_sequence *array, const field_path *path);
bool hy_scan_member(scanner *scanner, json_sequence *object, const field_path *path);

#endif
