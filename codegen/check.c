/* The generator's limits. docs/generator.md lists them for users. */
#include "codegen/check.h"

#include <ctype.h>
#include <string.h>

#include "codegen/spelling.h"

#define MAX_METHOD_NAME_BYTES 1024

static bool can_be_included(const char *path) {
    for (const char *c = path; *c; c++) {
        if (iscntrl((unsigned char)*c) || *c == '"' || *c == '\\' || starts_with(c, "??")) {
            return false;
        }
    }
    return true;
}

static bool is_dotted_name(const char *name) {
    for (const char *c = name; *c; c++) {
        if (!isalnum((unsigned char)*c) && *c != '_' && *c != '.') {
            return false;
        }
    }
    return true;
}

/* protoc-gen-c drops the underscores from a type's name, which may leave a digit in front. */
static bool starts_with_letter(const type *type) {
    const char *package = spell_prefix(type->file->c_package, spell_camel, "__");
    return isalpha((unsigned char)*(*package ? package : spell_camel(type->name)));
}

static const char *check_field(const type *owner, const field *field) {
    const field_proto *proto = field->proto;
    if (proto->type == FIELD_TYPE(STRING) && proto->default_value.len > 0 &&
        memchr(proto->default_value.data, '\0', proto->default_value.len)) {
        return format("%s.%s: a C string cannot hold the NUL in its default (make it `bytes`)",
                      owner->full_name, proto->name);
    }
    return NULL;
}

static const char *check_type(const type *type) {
    if (!type->parent && !starts_with_letter(type)) {
        return format("%s: its C name would not begin with a letter (choose a package or "
                      "c_package that does)",
                      type->full_name);
    }
    const char *problem = NULL;
    for (size_t i = 0; !problem && i < type->field_count; i++) {
        problem = check_field(type, &type->fields[i]);
    }
    return problem;
}

static const char *check_service(const service *service) {
    for (size_t i = 0; i < service->method_count; i++) {
        if (strlen(service->methods[i].wire_name) > MAX_METHOD_NAME_BYTES) {
            return format("%s: a method's full name may have at most %d bytes (shorten it)",
                          service->methods[i].wire_name, MAX_METHOD_NAME_BYTES);
        }
    }
    return NULL;
}

static const char *check_names(const file *file) {
    if (!can_be_included(file->name)) {
        return "#include cannot name a file with a quote, a backslash, \"??\" or a control "
               "character in it (rename the file)";
    }
    if (!is_dotted_name(file->c_package) ||
        isdigit((unsigned char)file->c_package[strspn(file->c_package, ".")])) {
        return "c_package: it is not a package name (use letters, digits, \"_\" and \".\", and "
               "begin with a letter)";
    }
    return NULL;
}

const char *check_file(const file *file) {
    const char *problem = check_names(file);
    for (const type *type = file->types; !problem && type; type = type->next) {
        problem = check_type(type);
    }
    for (size_t i = 0; !problem && i < file->service_count; i++) {
        problem = check_service(&file->services[i]);
    }
    return problem ? format("%s: %s", file->name, problem) : NULL;
}
