/* What goes into the archive of a unit, and into one of input files. */
#include "cluster/archive/contents.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cluster/archive/ignore.h"
#include "cluster/archive/unpack.h"

/* macOS adds it to a zip file, beside the directory that was chosen. */
#define MACOS_EXTRAS "__MACOSX"

/* ---- Units ---- */

static bool find_top(const char *scratch, path *directory, hydra_status *status) {
    path extras;
    if (hy_path_format(&extras, NULL, "%s/" MACOS_EXTRAS, scratch)) {
        hy_tree_remove(extras.text);
    }
    int top = hy_directory_open(AT_FDCWD, scratch);
    if (top < 0) {
        return hy_file_error(status, "read", scratch);
    }
    file_names found = {0};
    struct stat only;
    bool ok = hy_names_read(&found, top) || hy_file_error(status, "read", scratch);
    if (ok && found.count == 1 && fstatat(top, found.names[0], &only, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISDIR(only.st_mode)) {
        ok = hy_path_format(directory, status, "%s/%s", scratch, found.names[0]);
    } else if (ok) {
        ok = hy_path_format(directory, status, "%s", scratch);
    }
    hy_names_free(&found);
    close(top);
    return ok;
}

bool hy_unit_unpack(const char *file, const char *scratch, path *directory, hydra_status *status) {
    hydra_status cause;
    file_names ignored = {0}; /* read here too, so that a fault in it names the archive */
    bool ok = hy_unpack_foreign(file, scratch, &cause) && find_top(scratch, directory, &cause) &&
              hy_ignore_read(&ignored, directory->text, &cause);
    hy_names_free(&ignored);
    return ok || hydra_status_set(status, cause.code, "the unit %s: %s", file, cause.message);
}

static bool unpack_unit(unit_source *unit, const char *file, hydra_status *status) {
    path scratch;
    if (!hy_temporary_create(&scratch, "unit", status)) {
        return false;
    }
    unit->scratch = scratch;
    return hy_unit_unpack(file, scratch.text, &unit->directory, status);
}

bool hy_unit_open(unit_source *unit, const char *location, hydra_status *status) {
    *unit = (unit_source){0};
    struct stat facts;
    if (stat(location, &facts) != 0) {
        return hy_file_error(status, "read the unit", location);
    }
    return (S_ISDIR(facts.st_mode) ? hy_path_format(&unit->directory, status, "%s", location)
                                   : unpack_unit(unit, location, status)) &&
           hy_ignore_read(&unit->ignored, unit->directory.text, status);
}

void hy_unit_close(unit_source *unit) {
    if (unit->scratch.text[0]) {
        hy_tree_remove(unit->scratch.text);
    }
    hy_names_free(&unit->ignored);
}

bool hy_fill_with_unit(packer *packer, const void *context, hydra_status *status) {
    const unit_source *unit = context;
    pack_item item = {.parent = AT_FDCWD,
                      .path = unit->directory.text,
                      .name = "",
                      .follows_link = true,
                      .ignored = &unit->ignored};
    return hy_packer_add(packer, &item, status);
}

/* ---- Inputs ---- */

static bool choose_name(const hydra_input *input, path *name, hydra_status *status) {
    if (input->name) {
        return hy_entry_name_clean(input->name, name, status);
    }
    path whole;
    return hy_entry_name_clean(input->path, name, NULL) ||
           (hy_path_format(&whole, status, "%s", input->path) &&
            hy_entry_name_clean(basename(whole.text), name, status));
}

static bool is_same_file(const char *first, const char *second) {
    struct stat a;
    struct stat b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* `names` are those of the inputs before it. */
static bool check_unique(const input_list *list, const file_names *names, const char *name,
                         hydra_status *status) {
    const char *path = list->inputs[names->count].path;
    for (size_t i = 0; i < names->count; i++) {
        if (!strcmp(names->names[i], name) && !is_same_file(list->inputs[i].path, path)) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "the inputs %s and %s would both be \"%s\" in a task's "
                                    "directory: rename one",
                                    list->inputs[i].path, path, name);
        }
    }
    return true;
}

bool hy_fill_with_inputs(packer *packer, const void *context, hydra_status *status) {
    const input_list *list = context;
    file_names names = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < list->count; i++) {
        path name;
        pack_item item = {.parent = AT_FDCWD,
                          .path = list->inputs[i].path,
                          .name = name.text,
                          .follows_link = true};
        ok = choose_name(&list->inputs[i], &name, status) && hy_packer_add(packer, &item, status) &&
             check_unique(list, &names, name.text, status) &&
             hy_names_add(&names, name.text, status);
    }
    hy_names_free(&names);
    return ok;
}
