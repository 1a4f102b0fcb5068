/*
 * Finding a definition's comments. A file lists them by path: the field numbers and indexes that
 * lead from its FileDescriptorProto to the definition.
 */
#include "rpc/codec/schema/comments.h"

#include <stdlib.h>

#include "rpc/codec/codec.h"

/* Two numbers for each level of nesting, and two for a part. */
#define LONGEST_PATH (2 * (DEFAULT_MAX_NESTING + 1))

static const int32_t numbers_in_file[] = {
    [SYMBOL_MESSAGE] = 4, [SYMBOL_ENUM] = 5, [SYMBOL_SERVICE] = 6, [SYMBOL_EXTENSION] = 7};
static const int32_t numbers_in_parent[] = {
    [SYMBOL_METHOD] = 2, [SYMBOL_MESSAGE] = 3, [SYMBOL_ENUM] = 4, [SYMBOL_EXTENSION] = 6};

static int compare_locations(const void *left_location, const void *right_location) {
    const source_location *left = *(source_location *const *)left_location;
    const source_location *right = *(source_location *const *)right_location;
    if (left->n_path != right->n_path) {
        return left->n_path < right->n_path ? -1 : 1;
    }
    return left->n_path ? memcmp(left->path, right->path, left->n_path * sizeof *left->path) : 0;
}

void hy_comments_sort(file_proto *file) {
    Google__Protobuf__SourceCodeInfo *source = file->source_code_info;
    if (source && source->n_location > 0) {
        qsort(source->location, source->n_location, sizeof *source->location, compare_locations);
    }
}

static void add_step(source_location *location, int32_t number, size_t index) {
    location->path[location->n_path++] = number;
    location->path[location->n_path++] = (int32_t)index;
}

static void add_path_to(source_location *location, const symbol *target) {
    if (target->parent) {
        add_path_to(location, target->parent);
    }
    const int32_t *numbers = target->parent ? numbers_in_parent : numbers_in_file;
    add_step(location, numbers[target->kind], target->index);
}

const source_location *hy_comments_find(const symbol *owner, symbol_part part, size_t index) {
    const Google__Protobuf__SourceCodeInfo *source = owner->file->source_code_info;
    if (!source || source->n_location == 0) {
        return NULL;
    }
    int32_t path[LONGEST_PATH];
    source_location *wanted = &(source_location){.path = path};
    add_path_to(wanted, owner);
    if (part != PART_WHOLE) {
        add_step(wanted, (int32_t)part, index);
    }
    source_location **found =
        bsearch(&wanted, source->location, source->n_location, sizeof *found, compare_locations);
    return found ? *found : NULL;
}
