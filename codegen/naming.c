/* Each name_* function lists the C names that one declaration needs, and tries to claim them. */
#include "codegen/naming.h"

#include <string.h>

#include "codegen/reserved.h"
#include "codegen/spelling.h"
#include "codegen/stubs.h"

#define MAX_NAMES_WANTED 32

typedef struct claim {
    const char *name;
    const file *file;
    const char *owner;         /* the declaration's name in the .proto file */
    const struct claim *older; /* of the same name, by a file that this one does not import */
    struct claim *next_contested;
} claim;

typedef struct namer {
    const file *file;
    table claims;
    claim *contested; /* every claim that has an `older` */
} namer;

typedef struct wanted {
    const char *globals[MAX_NAMES_WANTED];
    size_t global_count;
    const char *members[MAX_NAMES_WANTED];
    size_t member_count;
    table *taken_members; /* of the struct that the members go in */
} wanted;

static void want_global(wanted *wanted, const char *name) {
    wanted->globals[wanted->global_count++] = name;
}

static void want_globals(wanted *wanted, const char *prefix, const char *const *suffixes) {
    for (; *suffixes; suffixes++) {
        want_global(wanted, format("%s%s", prefix, *suffixes));
    }
}

static void want_member(wanted *wanted, const char *name) {
    wanted->members[wanted->member_count++] = name;
}

static const claim *first_visible(const claim *claim, const file *viewer) {
    while (claim && !table_get(&viewer->visible, claim->file->name)) {
        claim = claim->older;
    }
    return claim;
}

static bool is_claimed(const namer *namer, const char *name) {
    return first_visible(table_get(&namer->claims, name), namer->file) != NULL;
}

static bool is_free_member(const namer *namer, const table *taken, const char *name) {
    /* protoc-gen-c defines some lower-case macros, and C++ lets no member hide a handle's type. */
    bool may_meet_global = strstr(name, "__") || ends_with(name, "_call");
    return !is_reserved_member(name) && !table_get(taken, name) &&
           !(may_meet_global && is_claimed(namer, name));
}

static void claim_global(namer *namer, const char *name, const char *owner) {
    claim *added = allocate(1, sizeof *added);
    *added = (claim){name, namer->file, owner, table_get(&namer->claims, name), NULL};
    table_put(&namer->claims, name, added);
    if (added->older) {
        added->next_contested = namer->contested;
        namer->contested = added;
    }
}

/* Takes all the names, or none. */
static bool try_claim(namer *namer, const wanted *wanted, const char *owner) {
    for (size_t i = 0; i < wanted->global_count; i++) {
        if (is_reserved_global(wanted->globals[i]) || is_claimed(namer, wanted->globals[i])) {
            return false;
        }
    }
    for (size_t i = 0; i < wanted->member_count; i++) {
        if (!is_free_member(namer, wanted->taken_members, wanted->members[i])) {
            return false;
        }
    }
    for (size_t i = 0; i < wanted->global_count; i++) {
        claim_global(namer, wanted->globals[i], owner);
    }
    for (size_t i = 0; i < wanted->member_count; i++) {
        table_put(wanted->taken_members, wanted->members[i], owner);
    }
    return true;
}

static const char *renamed(const char *name, size_t renames) {
    return format("%s%s", name, repeat("_", renames));
}

/* ---- Messages and enums ---- */

static const char *spell_type(const type *type, const char *parent, spelling *spell) {
    const char *prefix =
        parent ? format("%s__", parent) : spell_prefix(type->file->c_package, spell, "__");
    return format("%s%s", prefix, renamed(spell(type->name), type->renames));
}

static bool name_type(namer *namer, type *type) {
    static const char *const message_suffixes[] = {"__init",
                                                   "__get_packed_size",
                                                   "__pack",
                                                   "__pack_to_buffer",
                                                   "__unpack",
                                                   "__free_unpacked",
                                                   "__number_ranges",
                                                   "__field_descriptors",
                                                   "__field_indices_by_name",
                                                   NULL};
    static const char *const enum_suffixes[] = {"__enum_values_by_number", "__enum_values_by_name",
                                                "__value_ranges", NULL};
    const struct type *parent = type->parent;
    type->camel = spell_type(type, parent ? parent->camel : NULL, spell_camel);
    type->lower = spell_type(type, parent ? parent->lower : NULL, spell_lower);
    type->upper = spell_type(type, parent ? parent->upper : NULL, spell_upper);

    wanted wanted = {0};
    want_global(&wanted, type->camel);
    want_global(&wanted, format("%s__descriptor", type->lower));
    if (type->message) {
        want_globals(&wanted, type->lower, message_suffixes);
        want_global(&wanted, format("%s__INIT", type->upper));
        want_global(&wanted, format("%s_Closure", type->camel));
    } else {
        want_globals(&wanted, type->lower, enum_suffixes);
        want_global(&wanted, format("_%s", type->camel));
        want_global(&wanted, format("_%s_IS_INT_SIZE", type->upper));
    }
    return try_claim(namer, &wanted, type->full_name);
}

static bool name_value(namer *namer, const type *owner, size_t index) {
    const char *name = owner->enumeration->value[index]->name;
    wanted wanted = {0};
    want_global(&wanted,
                format("%s__%s", owner->upper, renamed(name, owner->value_renames[index])));
    return try_claim(namer, &wanted, format("%s.%s", owner->full_name, name));
}

static bool name_oneof(namer *namer, const type *owner, table *members, oneof *oneof) {
    const char *camel = renamed(spell_camel(oneof->name), oneof->renames);
    const char *upper = renamed(spell_upper(oneof->name), oneof->renames);
    oneof->member = format("%s_case", renamed(spell_lower(oneof->name), oneof->renames));
    oneof->constant = format("%s__%s", owner->upper, upper);

    wanted wanted = {.taken_members = members};
    want_member(&wanted, oneof->member);
    want_global(&wanted, format("%s__%sCase", owner->camel, camel));
    want_global(&wanted, format("%s__NOT_SET", oneof->constant));
    want_global(&wanted, format("_%s__CASE_IS_INT_SIZE", oneof->constant));
    return try_claim(namer, &wanted, format("%s.%s", owner->full_name, oneof->name));
}

static bool name_field(namer *namer, const type *owner, table *members, field *field) {
    const char *name = field->proto->name;
    field->member = renamed(spell_member(name), field->renames);

    wanted wanted = {.taken_members = members};
    want_member(&wanted, field->member);
    if (is_repeated(field)) {
        want_member(&wanted, format("n_%s", field->member));
    }
    if (has_presence_flag(field, owner->file)) {
        want_member(&wanted, format("has_%s", field->member));
    }
    if (has_presence(field, owner->file)) {
        want_global(&wanted, format("%s__has_%s", owner->lower, field->member));
        want_global(&wanted, format("%s__set_%s", owner->lower, field->member));
        want_global(&wanted, format("%s__clear_%s", owner->lower, field->member));
    }
    if (field->is_map) {
        want_global(&wanted, format("%s__find_%s", owner->lower, field->member));
    }
    if (field->oneof) {
        field->case_constant =
            format("%s_%s", field->oneof->constant, renamed(spell_upper(name), field->renames));
        want_global(&wanted, field->case_constant);
    }
    if (field->proto->has_default_value) {
        field->default_name = format("%s__%s__default_value", owner->lower,
                                     renamed(spell_lower(name), field->renames));
        want_globals(&wanted, field->default_name, (const char *const[]){"", "_data", NULL});
    }
    return try_claim(namer, &wanted, format("%s.%s", owner->full_name, name));
}

static void name_contents(namer *namer, const type *owner) {
    for (size_t i = 0; owner->enumeration && i < owner->enumeration->n_value; i++) {
        while (!name_value(namer, owner, i)) {
            owner->value_renames[i]++;
        }
    }
    table members = {0};
    table_put(&members, "base", owner);
    for (size_t i = 0; i < owner->field_count; i++) {
        field *field = &owner->fields[i];
        if (field->oneof && !field->oneof->member) {
            while (!name_oneof(namer, owner, &members, field->oneof)) {
                field->oneof->renames++;
            }
        }
        while (!name_field(namer, owner, &members, field)) {
            field->renames++;
        }
    }
}

/* ---- Services ---- */

static bool name_service(namer *namer, service *service, size_t renames) {
    service->prefix = format("%s%s", spell_prefix(namer->file->c_package, spell_snake, "_"),
                             renamed(spell_snake(service->name), renames));
    wanted wanted = {0};
    want_globals(&wanted, service->prefix,
                 (const char *const[]){"_handlers", "_serve", "_service", NULL});
    return try_claim(namer, &wanted, service->full_name);
}

static bool name_stubs(namer *namer, const service *owner, method *method, size_t renames) {
    method->prefix =
        format("%s_%s", owner->prefix, renamed(spell_snake(method->proto->name), renames));
    wanted wanted = {0};
    want_globals(&wanted, "", stub_names(method));
    return try_claim(namer, &wanted, method->wire_name);
}

static bool name_handler(namer *namer, table *members, method *method, size_t renames) {
    method->member = renamed(spell_snake(method->proto->name), renames);
    wanted wanted = {.taken_members = members};
    want_member(&wanted, method->member);
    return try_claim(namer, &wanted, method->wire_name);
}

static void name_methods(namer *namer, const service *owner) {
    table members = {0};
    table_put(&members, "blocking", owner);
    for (size_t i = 0; i < owner->method_count; i++) {
        for (size_t renames = 0; !name_stubs(namer, owner, &owner->methods[i], renames);) {
            renames++;
        }
        for (size_t renames = 0; !name_handler(namer, &members, &owner->methods[i], renames);) {
            renames++;
        }
    }
}

/* ---- Files ---- */

static bool name_file(namer *namer, file *file, size_t renames) {
    file->symbol = renamed(spell_file(file->name), renames);
    wanted wanted = {0};
    want_global(&wanted, file->symbol);
    return try_claim(namer, &wanted, "the file's description");
}

/* Outer names come first, so that adding a field, value or method renames none of them. */
static void name_declarations(namer *namer, file *file) {
    namer->file = file;
    for (size_t renames = 0; !name_file(namer, file, renames);) {
        renames++;
    }
    for (type *type = file->types; type; type = type->next) {
        while (!name_type(namer, type)) {
            type->renames++;
        }
    }
    for (size_t i = 0; i < file->service_count; i++) {
        for (size_t renames = 0; !name_service(namer, &file->services[i], renames);) {
            renames++;
        }
    }
    for (const type *type = file->types; type; type = type->next) {
        name_contents(namer, type);
    }
    for (size_t i = 0; i < file->service_count; i++) {
        name_methods(namer, &file->services[i]);
    }
}

/* Two files that know nothing of each other may take one name. That matters once they meet. */
static const char *find_clash(const namer *namer, const file *file) {
    for (const claim *newer = namer->contested; newer; newer = newer->next_contested) {
        const claim *older = first_visible(newer->older, file);
        if (older && table_get(&file->visible, newer->file->name)) {
            return format("%s: %s in %s and %s in %s both need the C name %s (rename one, or "
                          "import one of those files from the other)",
                          file->name, older->owner, older->file->name, newer->owner,
                          newer->file->name, newer->name);
        }
    }
    return NULL;
}

const char *assign_names(model *model) {
    namer namer = {0};
    for (size_t i = 0; i < model->file_count; i++) {
        name_declarations(&namer, &model->files[i]);
        const char *clash = find_clash(&namer, &model->files[i]);
        if (clash) {
            return clash;
        }
    }
    return NULL;
}
