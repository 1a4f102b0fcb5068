/* Case conversions. All but the last few must match protoc-gen-c's exactly. */
#include "codegen/spelling.h"

#include <ctype.h>
#include <string.h>

#include "codegen/text.h"

static bool is_upper(char c) {
    return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c) {
    return c >= 'a' && c <= 'z';
}

static char *convert(const char *name, int (*change)(int)) {
    char *result = format("%s", name);
    for (char *c = result; *c; c++) {
        *c = (char)change((unsigned char)*c);
    }
    return result;
}

static char *separate_words(const char *name, bool (*starts_word)(const char *c)) {
    text result = {0};
    for (const char *c = name; *c; c++) {
        if (c > name && starts_word(c)) {
            append(&result, "_");
        }
        append_part(&result, c, 1);
    }
    return text_string(&result);
}

static bool starts_capitals(const char *c) {
    return is_upper(c[0]) && !is_upper(c[-1]);
}

static bool starts_word(const char *c) {
    return is_upper(c[0]) && c[-1] != '_' && (!is_upper(c[-1]) || is_lower(c[1]));
}

char *spell_camel(const char *name) {
    char *result = format("%s", name);
    for (char *c = result; *c; c++) {
        if (c == result || c[-1] == '_') {
            *c = (char)toupper((unsigned char)*c);
        }
    }
    return replace_all(result, "_", "");
}

char *spell_lower(const char *name) {
    return convert(separate_words(name, starts_capitals), tolower);
}

char *spell_upper(const char *name) {
    return convert(separate_words(name, starts_capitals), toupper);
}

char *spell_member(const char *name) {
    return convert(name, tolower);
}

char *spell_snake(const char *name) {
    return convert(separate_words(name, starts_word), tolower);
}

char *spell_prefix(const char *package, spelling *spell, const char *separator) {
    text result = {0};
    char *rest = format("%s", package);
    for (const char *part; (part = strsep(&rest, "."));) {
        const char *spelled = spell(part);
        append(&result, spelled);
        if (*part && result.length > 0) {
            append(&result, separator);
        }
    }
    return text_string(&result);
}

char *file_stem(const char *path) {
    bool has_extension = ends_with(path, ".proto") || ends_with(path, ".protodevel");
    return copy_part(path, has_extension ? (size_t)(strrchr(path, '.') - path) : strlen(path));
}

char *spell_file(const char *path) {
    text result = {0};
    if (!is_lower(*path) && !is_upper(*path)) {
        append(&result, "file_");
    }
    for (const char *c = file_stem(path); *c; c++) {
        if (!isascii(*c)) {
            append(&result, format("%02x", (uint8_t)*c));
        } else {
            append_part(&result, isalnum(*c) ? c : "_", 1);
        }
    }
    append(&result, "_proto");
    return text_string(&result);
}
