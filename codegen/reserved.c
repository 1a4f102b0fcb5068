/* Looks names up in the lists that the build embeds from reserved/. */
#include "codegen/reserved.h"

#include <ctype.h>
#include <string.h>

#include "codegen/table.h"
#include "codegen/text.h"

static const char *const everywhere_names[] = {
#include "codegen/reserved/keywords.inc"
#include "codegen/reserved/macros.inc"
};

static const char *const global_names[] = {
#include "codegen/reserved/globals.inc"
};

static bool is_listed(table *index, const char *const *names, size_t count, const char *name) {
    if (index->count == 0) {
        for (size_t i = 0; i < count; i++) {
            table_put(index, names[i], names[i]);
        }
    }
    return table_get(index, name) != NULL;
}

/* Compilers and C libraries make up names like __linux at will, but none with four underscores. */
static bool belongs_to_compiler(const char *name) {
    return starts_with(name, "__") && !strstr(name + strlen("__"), "____");
}

/*
 * The libraries may add any name under their prefixes, except one that has two underscores in a
 * row or ends in one. Packages such as hydra.v1 keep theirs.
 */
static bool belongs_to_runtime(const char *name) {
    bool is_versioned_package = starts_with(name, "hydra_v") && isdigit(name[strlen("hydra_v")]);
    bool has_prefix = (starts_with(name, "hydra_") && !is_versioned_package) ||
                      starts_with(name, "hy_") || starts_with(name, "protobuf_c_") ||
                      (starts_with(name, "ProtobufC") && !strchr(name, '_'));
    return has_prefix && !strstr(name, "__") && !ends_with(name, "_");
}

bool is_reserved_member(const char *name) {
    static table index;
    return belongs_to_compiler(name) ||
           is_listed(&index, everywhere_names, COUNT_OF(everywhere_names), name);
}

bool is_reserved_global(const char *name) {
    static table index;
    return is_reserved_member(name) || belongs_to_runtime(name) ||
           is_listed(&index, global_names, COUNT_OF(global_names), name);
}
