/* Works line by line, and so depends on how protoc-gen-c 1.4 lays out its code. */
#include "codegen/mend.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/emit.h"

/* In a descriptor the magic number is followed by the full name, the short name and the C name. */
#define C_NAME_LINE 3

#define FIELDS_OPENING "static const ProtobufCFieldDescriptor "

static const char *skip_banner(const char *content) {
    const char *end = strstr(content, "\n\n");
    return end ? end + strlen("\n\n") : content;
}

static char *restore_c_names(const char *line, const disguises *disguises) {
    return replace_all(replace_all(line, disguises->silent_mark, ""), disguises->rename_mark, "_");
}

/* The line's first string, if it has one, is a name from the .proto file. */
static char *restore_names(const char *line, const disguises *disguises) {
    const char *opening = strchr(line, '"');
    const char *closing = opening ? strchr(opening + 1, '"') : NULL;
    if (!closing) {
        return restore_c_names(line, disguises);
    }
    const char *name = copy_part(opening, (size_t)(closing - opening));
    return restore_c_names(format("%s%s%s", copy_part(line, (size_t)(opening - line)),
                                  replace_all(name, disguises->rename_mark, ""), closing),
                           disguises);
}

static char *restore_numbers(const char *line, const disguises *disguises) {
    text result = {0};
    for (const char *exponent; (exponent = strstr(line, STAND_IN_EXPONENT));) {
        const char *start = exponent;
        while (start > line && (isdigit((unsigned char)start[-1]) || start[-1] == '.')) {
            start--;
        }
        const char *end = exponent + strlen(STAND_IN_EXPONENT);
        const char *stand_in = copy_part(start, (size_t)(end - start));
        const char *real = table_get(&disguises->defaults, stand_in);
        append_part(&result, line, (size_t)(start - line));
        append(&result, real ? real : stand_in);
        line = end;
    }
    append(&result, line);
    return replace_all(text_string(&result), "-9223372036854775808ll", "INT64_MIN");
}

/* protoc-gen-c starts every oneof as {0}, which needs more braces for bytes and a cast in C++. */
static const char *empty_oneof(const field *first) {
    if (first->proto->type == FIELD_TYPE(ENUM)) {
        return format("{(%s)0}", first->type->camel);
    }
    bool is_bytes = first->proto->type == FIELD_TYPE(BYTES) ||
                    (first->proto->type == FIELD_TYPE(STRING) && !first->is_text);
    return is_bytes ? "{{0, NULL}}" : "{0}";
}

static const char *mend_oneofs(const char *values, const type *owner) {
    text result = {0};
    for (size_t i = 0; owner && i < owner->field_count; i++) {
        const field *field = &owner->fields[i];
        bool is_first = field->oneof && (i == 0 || field[-1].oneof != field->oneof);
        const char *found = is_first ? strstr(values, "{0}") : NULL;
        if (found) {
            append_part(&result, values, (size_t)(found - values));
            append(&result, empty_oneof(field));
            values = found + strlen("{0}");
        }
    }
    append(&result, values);
    return text_string(&result);
}

/* Maps the first line of each __INIT macro to its message. */
static table index_initialisers(const file *file) {
    table initialisers = {0};
    for (const type *type = file->types; type; type = type->next) {
        table_put(&initialisers, format("#define %s__INIT \\", type->upper), type);
    }
    return initialisers;
}

char *mend_header(const char *content, const char *additions, const file *file,
                  const disguises *disguises) {
    table initialisers = index_initialisers(file);
    const type *initialised = NULL;
    text out = {0};
    emit_banner(&out, file->name);
    content = restore_c_names(skip_banner(content), disguises);
    for (const char *line; (line = next_line(&content));) {
        if (starts_with(line, "#define ")) {
            initialised = table_get(&initialisers, line);
        } else if (starts_with(line, "    , ")) { /* the values in an __INIT macro */
            line = mend_oneofs(restore_numbers(line, disguises), initialised);
        } else if (strcmp(line, "#include <protobuf-c/protobuf-c.h>") == 0) {
            line = format("#include <hydra/message.h>\n%s\n#include <string.h>", line);
        } else if (strcmp(line, "PROTOBUF_C__END_DECLS") == 0) {
            append(&out, additions);
        }
        append_line(&out, line);
    }
    return text_string(&out);
}

/* Maps the line that gives a field's offset to the flag that the field needs. */
static table index_flags(const file *file) {
    table flags = {0};
    for (const type *owner = file->types; owner; owner = owner->next) {
        for (size_t i = 0; i < owner->field_count; i++) {
            const field *field = &owner->fields[i];
            if (field->is_map || (field->is_text && file->is_proto3)) {
                table_put(&flags, format("    offsetof(%s, %s),", owner->camel, field->member),
                          field->is_map ? "HYDRA_FIELD_FLAG_MAP" : "HYDRA_FIELD_FLAG_UTF8");
            }
        }
    }
    return flags;
}

/* Lists the line that opens the field descriptors of each map entry. */
static table index_map_entries(const file *file) {
    table entries = {0};
    for (const type *type = file->types; type; type = type->next) {
        if (type->field_count > 0 && type->fields[0].is_in_map_entry) {
            table_put(&entries, format(FIELDS_OPENING "%s__field_descriptors[2] =", type->lower),
                      type);
        }
    }
    return entries;
}

/* Rows look like `3, / * field[3] = name * /` or `{ "NAME", 3 },`. */
static const char *name_in_row(const char *row) {
    const char *quote = strchr(row, '"');
    return quote ? quote : strchrnul(row, '=');
}

/* The space or quote that follows a name sorts before anything that could continue it. */
static int compare_rows(const void *left, const void *right) {
    return strcmp(name_in_row(*(const char *const *)left),
                  name_in_row(*(const char *const *)right));
}

static bool opens_table_by_name(const char *line) {
    return (starts_with(line, "static const unsigned ") && ends_with(line, "_by_name[] = {")) ||
           starts_with(line, "static const ProtobufCEnumValueIndex ");
}

/* protobuf-c bisects these tables, and the marks may have changed their order. */
static void copy_sorted_rows(text *out, const char **content, const disguises *disguises) {
    if (starts_with(*content, "{\n")) {
        append_line(out, next_line(content));
    }
    size_t count = 0;
    for (const char *rest = *content; starts_with(rest, "  "); next_line(&rest)) {
        count++;
    }
    const char **rows = allocate(count, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        rows[i] = replace_all(next_line(content), disguises->rename_mark, "");
    }
    qsort(rows, count, sizeof *rows, compare_rows);
    for (size_t i = 0; i < count; i++) {
        append_line(out, rows[i]);
    }
}

static const char *mend_default(const char *line, const disguises *disguises) {
    bool is_string = ends_with(line, "\";");
    return is_string ? replace_all(line, "?", "\\?") /* so that none begins a trigraph */
                     : restore_numbers(line, disguises);
}

char *mend_source(const char *content, const char *additions, const file *file,
                  const disguises *disguises) {
    table flags = index_flags(file);
    table map_entries = index_map_entries(file);
    bool in_map_entry = false;
    size_t flags_added = 0;
    const char *flag = NULL;
    size_t lines_since_magic = C_NAME_LINE;
    text out = {0};
    emit_banner(&out, file->name);
    content = skip_banner(content);
    for (const char *line; (line = next_line(&content));) {
        lines_since_magic = ends_with(line, "_DESCRIPTOR_MAGIC,") ? 0 : lines_since_magic + 1;
        line = lines_since_magic == C_NAME_LINE ? restore_c_names(line, disguises)
                                                : restore_names(line, disguises);
        if (starts_with(line, FIELDS_OPENING)) {
            in_map_entry = table_get(&map_entries, line) != NULL;
        } else if (in_map_entry && strcmp(line, "    PROTOBUF_C_LABEL_REQUIRED,") == 0) {
            line = "    PROTOBUF_C_LABEL_NONE,"; /* as in proto3: a key or value may be left out */
        } else if (starts_with(line, "    offsetof(")) {
            flag = table_get(&flags, line);
        } else if (flag && ends_with(line, "/* flags */")) {
            line = format("%s | %s,", copy_part(line, strcspn(line, ",")), flag);
            flags_added++;
        } else if (strstr(line, "__default_value") && strstr(line, " = ")) {
            line = mend_default(line, disguises);
        }
        append_line(&out, line);
        if (opens_table_by_name(line)) {
            copy_sorted_rows(&out, &content, disguises);
        }
    }
    append(&out, additions);
    return flags_added == flags.count ? text_string(&out) : NULL;
}
