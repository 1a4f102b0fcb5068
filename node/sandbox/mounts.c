/*
 * Choosing a sandbox's mounts. Each path is mounted where it really is, and gets a link if it was
 * asked for by another name, so a secret has only one place at which to be hidden.
 */
#include "node/sandbox/mounts.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "cluster/program/memory.h"
#include "node/sandbox/places.h"

static const char *const system_paths[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/sys/devices",
    "/etc/ssl/openssl.cnf",
    "/etc/ssl/certs",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    NULL,
};

/* What installed programs need of /etc. */
static const char *const settings_patterns[] = {
    "alternatives", "ld.so.cache", "passwd",       "group",    "hosts", "localtime",
    "os-release",   "OpenCL",      "fonts",        "python3*", "R",     "java*",
    "matplotlibrc", "texmf",       "ImageMagick*", NULL,
};

static const char *const network_paths[] = {"/etc/nsswitch.conf", "/etc/resolv.conf",
                                            "/etc/protocols", "/etc/services", NULL};
static const char *const driver_paths[] = {"/sys/bus", "/sys/class", "/sys/dev", "/sys/module",
                                           NULL};

/* Not all of it, since it may be ~/.local. */
static const char *const prefix_parts[] = {"bin", "include", "lib", "share/hydra", NULL};

/* MPI's UCX looks there, and prints an error if there is not even an empty one. */
#define INTERFACES_DIRECTORY "/sys/class/net"

typedef struct view {
    char *name;
    char *real;
    bool is_writable;
} view;

typedef struct plan {
    const Hydra__Node__Confinement *confinement;
    word_list secrets;
    word_list secret_names;
    word_list writable; /* real paths */
    view *views;
    size_t count;
} plan;

void add_words(word_list *list, const char *const *words) {
    for (; *words; words++) {
        word_list_take(list, copy_text(*words));
    }
}

void add_mount(word_list *arguments, const char *option, const char *source, const char *place) {
    size_t parent_length = (size_t)(strrchr(place, '/') - place);
    if (parent_length > 0) {
        ADD_WORDS(arguments, "--dir");
        word_list_take(arguments, copy_bytes(place, parent_length));
    }
    ADD_WORDS(arguments, option, source, place);
}

static const char *word_at(const word_list *list, size_t index) {
    return (const char *)list->words[index].data;
}

static word_list copy_list(const ProtobufCBinaryData *words, size_t count) {
    word_list list = {0};
    for (size_t i = 0; i < count; i++) {
        word_list_take(&list, copy_bytes(words[i].data, words[i].len));
    }
    return list;
}

/* ---- What may be shown ---- */

static bool is_secret(const plan *plan, const char *real) {
    for (size_t i = 0; i < plan->secrets.count; i++) {
        if (path_lies_within(real, word_at(&plan->secrets, i))) {
            return true;
        }
    }
    return false;
}

/* Then another task could make the name lead anywhere. */
static bool is_in_tasks_hands(const plan *plan, const char *name) {
    for (size_t i = 0; i < plan->writable.count; i++) {
        if (path_depends_on(name, word_at(&plan->writable, i), false)) {
            return true;
        }
    }
    return false;
}

/* A directory can be held in place by a mount, but a link cannot. */
static bool holds_link_to_secret(const plan *plan, const char *real) {
    for (size_t i = 0; i < plan->secret_names.count; i++) {
        if (path_depends_on(word_at(&plan->secret_names, i), real, true)) {
            return true;
        }
    }
    return false;
}

static void show(plan *plan, const char *name, bool is_writable) {
    char *real = realpath(name, NULL);
    if (!real || sandbox_path_is_reserved(real) || is_secret(plan, real) ||
        is_in_tasks_hands(plan, name)) {
        free(real);
        return;
    }
    plan->views = grow(plan->views, plan->count, sizeof *plan->views);
    plan->views[plan->count++] =
        (view){copy_text(name), real, is_writable && !holds_link_to_secret(plan, real)};
}

static void show_all(plan *plan, const char *const *names) {
    for (; *names; names++) {
        show(plan, *names, false);
    }
}

static void show_beneath(plan *plan, const char *directory, const char *leaf) {
    char *name = format_text("%s/%s", directory, leaf);
    show(plan, name, false);
    free(name);
}

static void show_settings(plan *plan) {
    DIR *directory = opendir("/etc");
    if (!directory) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(directory));) {
        for (const char *const *pattern = settings_patterns; *pattern; pattern++) {
            if (fnmatch(*pattern, entry->d_name, 0) == 0) {
                show_beneath(plan, "/etc", entry->d_name);
            }
        }
    }
    closedir(directory);
}

static void show_system(plan *plan) {
    show_all(plan, system_paths);
    show_settings(plan);
    if (plan->confinement->grants->has_network) {
        show_all(plan, network_paths);
    }
    if (plan->confinement->grants->has_network && plan->confinement->is_for_ranks) {
        show(plan, INTERFACES_DIRECTORY, false);
    }
    if (plan->confinement->n_device_files > 0) {
        show_all(plan, driver_paths);
    }
    const char *prefix = getenv(PREFIX_VARIABLE);
    for (const char *const *part = prefix_parts; prefix && prefix[0] == '/' && *part; part++) {
        show_beneath(plan, prefix, *part);
    }
}

/* Writable paths come last, so that they are mounted over any readable one that holds them. */
static void choose_views(plan *plan) {
    const Hydra__V1__Sandbox *grants = plan->confinement->grants;
    for (size_t i = 0; i < grants->n_writable_paths; i++) {
        char *real = realpath(grants->writable_paths[i], NULL);
        if (real) {
            word_list_take(&plan->writable, real);
        }
    }
    show_system(plan);
    for (size_t i = 0; i < grants->n_readable_paths; i++) {
        show(plan, grants->readable_paths[i], false);
    }
    for (size_t i = 0; i < grants->n_writable_paths; i++) {
        show(plan, grants->writable_paths[i], true);
    }
}

/* ---- Arguments ---- */

static bool needs_mount(const plan *plan, const view *view) {
    for (const struct view *earlier = plan->views; earlier < view; earlier++) {
        if (path_lies_within(view->real, earlier->real) &&
            earlier->is_writable == view->is_writable) {
            return false;
        }
    }
    return true;
}

/* Within another view, the machine's own link is there already. */
static bool needs_link(const plan *plan, const view *view) {
    for (const struct view *other = plan->views; other < plan->views + plan->count; other++) {
        bool is_namesake = !strcmp(view->name, other->name);
        if (path_lies_within(view->name, other->real) ||
            (is_namesake ? other < view : path_lies_within(view->name, other->name))) {
            return false;
        }
    }
    return true;
}

/* A mount point cannot be renamed, so no task can move the secret out from under its cover. */
static void pin_way_to(word_list *arguments, const char *secret, const view *view) {
    if (!view->is_writable || !path_lies_within(secret, view->real)) {
        return;
    }
    for (const char *end = secret + strlen(view->real); (end = strchr(end + 1, '/'));) {
        char *directory = copy_bytes(secret, (size_t)(end - secret));
        ADD_WORDS(arguments, "--bind-try", directory, directory);
        free(directory);
    }
}

/* One that cannot be examined is covered all the same, or else the sandbox does not start. */
static void cover(word_list *arguments, const plan *plan, const char *secret) {
    bool is_shown = false;
    for (size_t i = 0; i < plan->count; i++) {
        is_shown |= path_lies_within(secret, plan->views[i].real);
    }
    struct stat facts = {.st_mode = S_IFDIR};
    if (!is_shown || (stat(secret, &facts) != 0 && errno == ENOENT)) {
        return;
    }
    if (S_ISDIR(facts.st_mode)) {
        ADD_WORDS(arguments, "--tmpfs", secret, "--remount-ro", secret);
    } else {
        ADD_WORDS(arguments, "--ro-bind", "/dev/null", secret);
    }
}

static void add_arguments(word_list *arguments, const plan *plan) {
    const view *end = plan->views + plan->count;
    for (const view *each = plan->views; each < end; each++) {
        if (needs_mount(plan, each)) {
            add_mount(arguments, each->is_writable ? "--bind" : "--ro-bind", each->real,
                      each->real);
        }
    }
    for (const view *each = plan->views; each < end; each++) {
        if (needs_link(plan, each)) {
            add_mount(arguments, "--symlink", each->real, each->name);
        }
        for (size_t i = 0; i < plan->secrets.count; i++) {
            pin_way_to(arguments, word_at(&plan->secrets, i), each);
        }
    }
    for (size_t i = 0; i < plan->secrets.count; i++) {
        cover(arguments, plan, word_at(&plan->secrets, i));
    }
}

void mounts_add(word_list *arguments, const Hydra__Node__Confinement *confinement) {
    plan plan = {
        .confinement = confinement,
        .secrets = copy_list(confinement->secrets, confinement->n_secrets),
        .secret_names = copy_list(confinement->secret_names, confinement->n_secret_names),
    };
    choose_views(&plan);
    add_arguments(arguments, &plan);
    if (confinement->is_for_ranks) {
        ADD_WORDS(arguments, "--dir", INTERFACES_DIRECTORY);
    }
    for (size_t i = 0; i < plan.count; i++) {
        free(plan.views[i].name);
        free(plan.views[i].real);
    }
    free(plan.views);
    word_list_free(&plan.writable);
    word_list_free(&plan.secret_names);
    word_list_free(&plan.secrets);
}
