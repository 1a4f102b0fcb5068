/* JSON's syntax, as RFC 8259 gives it. */
#include "rpc/codec/json/scanner.h"

#include "rpc/base/utf8.h"
#include "rpc/codec/json/formats.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HIGH_SURROGATE 0xd800
#define LOW_SURROGATE 0xdc00
#define SURROGATE_BITS 10
#define FIRST_ASTRAL 0x10000
#define HEX_DIGITS 4
#define NEAR_BYTES 24

static slice rest_of(const scanner *scanner) {
    return (slice){scanner->next, (size_t)(scanner->end - scanner->next)};
}

static bool starts_with(const scanner *scanner, const char *word) {
    size_t size = strlen(word);
    return rest_of(scanner).size >= size && memcmp(scanner->next, word, size) == 0;
}

static bool take(scanner *scanner, const char *word) {
    bool found = starts_with(scanner, word);
    scanner->next += found ? strlen(word) : 0;
    return found;
}

static void skip_space(scanner *scanner) {
    while (scanner->next != scanner->end && (*scanner->next == ' ' || *scanner->next == '\n' ||
                                             *scanner->next == '\r' || *scanner->next == '\t')) {
        scanner->next++;
    }
}

static bool syntax_error(const scanner *scanner, const char *prefix, const char *problem,
                         const field_path *path) {
    if (scanner->next == scanner->end) {
        return hy_json_fail(scanner->conversion, path, "%s%s, but the text ends", prefix, problem);
    }
    size_t line = 1;
    size_t column = 1;
    for (const uint8_t *byte = scanner->start; byte != scanner->next; byte++) {
        line += *byte == '\n';
        column = *byte == '\n' ? 1 : column + ((*byte & 0xc0) != 0x80);
    }
    slice near = {scanner->next, 1};
    while (near.size < hy_min(NEAR_BYTES, rest_of(scanner).size) && near.data[near.size] >= ' ') {
        near.size++;
    }
    return hy_json_fail(scanner->conversion, path, "%s%s at line %zu, column %zu, near `%s`",
                        prefix, problem, line, column, hy_excerpt(near).text);
}

static bool expected(const scanner *scanner, const char *what, const field_path *path) {
    return syntax_error(scanner, "expected ", what, path);
}

scanner hy_scanner_start(conversion *conversion, slice json) {
    const uint8_t *text = json.size ? json.data : (const uint8_t *)"";
    scanner scanner = {.conversion = conversion, .next = text, .end = text + json.size};
    take(&scanner, BYTE_ORDER_MARK);
    scanner.start = scanner.next;
    return scanner;
}

bool hy_scan_end(scanner *scanner) {
    skip_space(scanner);
    return scanner->next == scanner->end || expected(scanner, "the end of the text", NULL);
}

json_kind hy_scan_peek(scanner *scanner) {
    skip_space(scanner);
    switch (scanner->next == scanner->end ? '\0' : *scanner->next) {
    case '{':
        return JSON_OBJECT;
    case '[':
        return JSON_ARRAY;
    case '"':
        return JSON_STRING;
    case 'n':
        return starts_with(scanner, "null") ? JSON_NULL : JSON_INVALID;
    case 't':
    case 'f':
        return starts_with(scanner, "true") || starts_with(scanner, "false") ? JSON_BOOL
                                                                             : JSON_INVALID;
    default:
        return hy_number_span(rest_of(scanner)) ? JSON_NUMBER : JSON_INVALID;
    }
}

bool hy_scan_expected(scanner *scanner, const char *what, const field_path *path) {
    if (hy_scan_peek(scanner) != JSON_INVALID) {
        return hy_json_fail(scanner->conversion, path, "expected %s", what);
    }
    slice rest = rest_of(scanner);
    if (scanner->next == scanner->start && rest.size >= 2 &&
        (rest.data[0] >= 0xfe || rest.data[0] == '\0')) {
        return hy_json_fail(scanner->conversion, path, "the text is not UTF-8; is it UTF-16?");
    }
    return expected(scanner, what, path);
}

void hy_scan_null(scanner *scanner) {
    take(scanner, "null");
}

bool hy_scan_bool(scanner *scanner) {
    return !take(scanner, "false") && take(scanner, "true");
}

slice hy_scan_number(scanner *scanner) {
    slice number = {scanner->next, hy_number_span(rest_of(scanner))};
    scanner->next += number.size;
    return number;
}

/* ---- Strings ---- */

static bool take_code_unit(scanner *scanner, uint32_t *unit) {
    static const char digits[] = "0123456789abcdef";
    if (!take(scanner, "\\u") || rest_of(scanner).size < HEX_DIGITS) {
        return false;
    }
    *unit = 0;
    for (int i = 0; i < HEX_DIGITS; i++) {
        uint8_t digit = *scanner->next++;
        int lower = digit >= 'A' && digit <= 'F' ? digit - 'A' + 'a' : digit;
        const char *found = memchr(digits, lower, sizeof digits - 1);
        if (!found) {
            return false;
        }
        *unit = *unit << 4 | (uint32_t)(found - digits);
    }
    return true;
}

static bool is_surrogate(uint32_t unit, uint32_t first) {
    return unit >> SURROGATE_BITS == first >> SURROGATE_BITS;
}

/* Reads the escape whose backslash is next. */
static bool take_escape(scanner *scanner, uint32_t *code_point) {
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *found =
        rest_of(scanner).size < 2 ? NULL : memchr(letters, scanner->next[1], sizeof letters - 1);
    if (found) {
        *code_point = (uint8_t)meanings[found - letters];
        scanner->next += 2;
        return true;
    }
    if (!take_code_unit(scanner, code_point) || is_surrogate(*code_point, LOW_SURROGATE)) {
        return false;
    }
    if (!is_surrogate(*code_point, HIGH_SURROGATE)) {
        return true;
    }
    uint32_t low;
    if (!take_code_unit(scanner, &low) || !is_surrogate(low, LOW_SURROGATE)) {
        return false;
    }
    *code_point =
        FIRST_ASTRAL + ((*code_point - HIGH_SURROGATE) << SURROGATE_BITS) + (low - LOW_SURROGATE);
    return true;
}

/* Checks a string and moves past it. `raw` is what lies between its quotes. */
static bool scan_raw_string(scanner *scanner, slice *raw, const field_path *path) {
    *raw = (slice){++scanner->next, 0};
    while (scanner->next != scanner->end && *scanner->next != '"') {
        struct scanner before = *scanner;
        uint32_t code_point;
        size_t size = hy_utf8_character_size(rest_of(scanner));
        if (size == 0) {
            return syntax_error(scanner, "", "the text is not valid UTF-8", path);
        }
        if (*scanner->next < ' ') {
            return expected(scanner, "a closing quote, or an escape such as \\n,", path);
        }
        if (*scanner->next != '\\') {
            scanner->next += size;
        } else if (!take_escape(scanner, &code_point)) {
            return syntax_error(&before, "", "invalid escape", path);
        }
    }
    raw->size = (size_t)(scanner->next - raw->data);
    return take(scanner, "\"") || expected(scanner, "a closing quote", path);
}

static uint8_t *put_character(uint8_t *out, uint32_t code_point) {
    static const uint8_t first_bits[] = {0x00, 0xc0, 0xe0, 0xf0};
    int extra = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= FIRST_ASTRAL);
    *out++ = (uint8_t)(first_bits[extra] | code_point >> 6 * extra);
    while (extra-- > 0) {
        *out++ = 0x80 | (code_point >> 6 * extra & 0x3f);
    }
    return out;
}

bool hy_scan_string(scanner *scanner, slice *text, const field_path *path) {
    if (!scan_raw_string(scanner, text, path)) {
        return false;
    }
    if (!memchr(text->data, '\\', text->size)) {
        return true;
    }
    uint8_t *plain = hy_decoder_allocate(&scanner->conversion->decoder, text->size, path);
    if (!plain) {
        return false;
    }
    uint8_t *out = plain;
    struct scanner inside = {.next = text->data, .end = text->data + text->size};
    while (inside.next != inside.end) {
        uint32_t code_point;
        if (*inside.next == '\\' && take_escape(&inside, &code_point)) {
            out = put_character(out, code_point);
        } else {
            *out++ = *inside.next++;
        }
    }
    *text = (slice){plain, (size_t)(out - plain)};
    return true;
}

/* ---- Arrays and objects ---- */

static bool advance(scanner *scanner, json_sequence *sequence, const char *closing,
                    const char *wanted, const field_path *path) {
    scanner->next += sequence->count == 0; /* the opening bracket */
    skip_space(scanner);
    if (take(scanner, closing)) {
        sequence->complete = true;
        return false;
    }
    return sequence->count++ == 0 || take(scanner, ",") || expected(scanner, wanted, path);
}

bool hy_scan_element(scanner *scanner, json_sequence *array, const field_path *path) {
    return advance(scanner, array, "]", "',' or ']'", path);
}

bool hy_scan_member(scanner *scanner, json_sequence *object, const field_path *path) {
    if (!advance(scanner, object, "}", "',' or '}'", path)) {
        return false;
    }
    if (hy_scan_peek(scanner) != JSON_STRING) {
        return expected(scanner, "a name in double quotes", path);
    }
    if (!hy_scan_string(scanner, &object->key, path)) {
        return false;
    }
    skip_space(scanner);
    return take(scanner, ":") || expected(scanner, "':'", path);
}

static bool skip_value(scanner *scanner, size_t depth_left, const field_path *path);

static bool skip_sequence(scanner *scanner, json_kind kind, size_t depth_left,
                          const field_path *path) {
    if (depth_left == 0) {
        return hy_decoder_too_deep(&scanner->conversion->decoder, path);
    }
    json_sequence sequence = {0};
    while ((kind == JSON_ARRAY ? hy_scan_element : hy_scan_member)(scanner, &sequence, path)) {
        if (!skip_value(scanner, depth_left - 1, path)) {
            return false;
        }
    }
    return sequence.complete;
}

static bool skip_value(scanner *scanner, size_t depth_left, const field_path *path) {
    json_kind kind = hy_scan_peek(scanner);
    switch (kind) {
    case JSON_NULL:
        hy_scan_null(scanner);
        return true;
    case JSON_BOOL:
        hy_scan_bool(scanner);
        return true;
    case JSON_NUMBER:
        hy_scan_number(scanner);
        return true;
    case JSON_STRING:
        return scan_raw_string(scanner, &(slice){0}, path);
    case JSON_INVALID:
        return expected(scanner, "a value", path);
    default:
        return skip_sequence(scanner, kind, depth_left, path);
    }
}

bool hy_scan_skip(scanner *scanner, const field_path *path) {
    /* Each level of messages can be an array and an object. */
    return skip_value(scanner, 2 * scanner->conversion->decoder.depth_left + 1, path);
}
