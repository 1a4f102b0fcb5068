/* The files that a rank's code comes from, and which of them are the user's own. */
#include "node/ranks/debugger/program.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "node/probes/kernel_files.h"
#include "node/ranks/debugger/parts.h"
#include "node/ranks/source_names.h"

#define OWN_LIBRARY "libhydra"
#define MOST_LIBRARIES 4096
#define MOST_NESTED_SHELLS 8
#define START_BYTES 128

static const char *const recording_libraries[] = {"/proc/*/fd/*", OWN_LIBRARY, NULL};
static const char *const foreign_libraries[] = {
    "/lib/*",        "/lib64/*",       "/usr/lib/*",        "/usr/lib64/*",
    "*/libc.so*",    "*/ld-linux*",    "*/libmpi.so*",      "*/libmpich*",
    "*/libmpicxx.*", "*/libmpifort.*", "*/libuc[mpst].so*", NULL};
static const char *const foreign_sources[] = {"/usr/include/*", "/usr/lib/*", "*/<built-in>", NULL};
static const char *const shells[] = {"*/sh", "*/[bd]ash", "*/[kz]sh", "*/busybox", NULL};
static const char *const other_interpreters[] = {"*/env", "*/perl*", "*/python*", NULL};

bool is_recording_library(const char *path) {
    return matches_any(path, recording_libraries);
}

bool is_foreign_library(const char *path) {
    return is_recording_library(path) || matches_any(path, foreign_libraries);
}

bool is_foreign_source(const char *path) {
    return matches_any(path, foreign_sources);
}

bool path_ends_with(const char *path, const char *name) {
    size_t path_length = strlen(path);
    size_t name_length = strlen(name);
    if (name_length == 0 || name_length > path_length) {
        return false;
    }
    const char *tail = path + path_length - name_length;
    return strcmp(tail, name) == 0 && (tail == path || tail[-1] == '/');
}

void program_forget_libraries(program *program) {
    for (size_t i = 0; i < program->library_count; i++) {
        free(program->libraries[i].path);
    }
    free(program->libraries);
    program->libraries = NULL;
    program->library_count = 0;
}

static void remove_library(program *program, const char *path) {
    for (size_t i = 0; i < program->library_count; i++) {
        if (strcmp(program->libraries[i].path, path) == 0) {
            free(program->libraries[i].path);
            program->libraries[i] = program->libraries[--program->library_count];
            return;
        }
    }
}

void program_note(program *program, const mi_value *notice) {
    const char *path = mi_text(notice, "target-name");
    if (strcmp(notice->name, "library-unloaded") == 0) {
        remove_library(program, path);
    } else if (strcmp(notice->name, "library-loaded") == 0 &&
               program->library_count < MOST_LIBRARIES) {
        const mi_value *range = mi_items(notice, "ranges");
        size_t count = ++program->library_count;
        program->libraries = must(reallocarray(program->libraries, count, sizeof(loaded_library)));
        program->libraries[count - 1] =
            (loaded_library){copy_text(path), mi_address(range, "from"), mi_address(range, "to")};
    }
}

static const char *find_library(const program *program, uint64_t address) {
    for (size_t i = 0; i < program->library_count; i++) {
        if (address >= program->libraries[i].start && address < program->libraries[i].end) {
            return program->libraries[i].path;
        }
    }
    return "";
}

static void read_link(const program *program, const char *name, char target[PATH_MAX]) {
    char *link = format_text("/proc/%d/%s", program->process, name);
    ssize_t length = readlink(link, target, PATH_MAX - 1);
    target[length > 0 ? length : 0] = '\0';
    free(link);
}

Hydra__V1__Frame *program_describe_frame(const program *program, const mi_value *where) {
    Hydra__V1__Frame *frame = part_create(&hydra__v1__frame__descriptor);
    frame->place = part_place(where);
    frame->address = mi_address(where, "addr");
    const char *library = mi_text(where, "from");
    if (!library[0]) {
        library = find_library(program, frame->address);
    }
    const char *file = mi_text(where, "fullname");
    if (file[0] && frame->place->line > 0 && !is_foreign_source(file) &&
        !is_foreign_library(library)) {
        return frame;
    }
    char executable[PATH_MAX];
    if (!library[0]) {
        read_link(program, "exe", executable);
        library = executable[0] ? executable : "??";
    }
    /* Stacks are merged by it, so it must be the same on every node. */
    frame->library = part_text(is_recording_library(library) ? OWN_LIBRARY : source_name(library));
    return frame;
}

static bool fits_in_source_path(const char *directory) {
    return directory[0] == '/' && !strpbrk(directory, ":\n\"\\");
}

char *program_source_path(const program *program) {
    char beside[PATH_MAX];
    char working[PATH_MAX];
    read_link(program, "exe", beside);
    read_link(program, "cwd", working);
    char *slash = strrchr(beside, '/');
    if (slash) {
        *slash = '\0';
    }
    return format_text("%s:%s", fits_in_source_path(beside) ? beside : "$cwd",
                       fits_in_source_path(working) ? working : "$cwd");
}

char *program_explain_no_source(const program *program) {
    char executable[PATH_MAX];
    read_link(program, "exe", executable);
    if (matches_any(executable, shells) || matches_any(executable, other_interpreters)) {
        return format_text("the command is a script or a wrapper, run by %s: name the compiled "
                           "program itself",
                           executable);
    }
    const char *slash = strrchr(executable, '/');
    return format_text("%s has no debug information: compile it with -g",
                       slash ? slash + 1 : "the program");
}

/* Empty if it cannot be read. */
static void read_start(const char *path, char start[START_BYTES]) {
    start[0] = '\0';
    FILE *file = fopen(path, "re");
    if (file) {
        start[fread(start, 1, START_BYTES - 1, file)] = '\0';
        fclose(file);
    }
}

static bool is_zombie(const char *stat_path) {
    char start[START_BYTES];
    read_start(stat_path, start);
    const char *name_end = strrchr(start, ')');
    return name_end && strncmp(name_end, ") Z", strlen(") Z")) == 0;
}

bool program_is_dead(const program *program) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/stat", program->process);
    if (!is_zombie(path)) {
        return false;
    }
    /* The main thread may have ended alone. */
    snprintf(path, sizeof path, "/proc/%d/task/*/stat", program->process);
    glob_t threads = {0};
    bool is_dead = glob(path, GLOB_NOSORT, NULL, &threads) == 0;
    for (size_t i = 0; is_dead && i < threads.gl_pathc; i++) {
        is_dead = is_zombie(threads.gl_pathv[i]);
    }
    globfree(&threads);
    return is_dead;
}

/* 0 unless it has exactly one. */
static pid_t only_child(pid_t process) {
    char path[PATH_MAX];
    char children[START_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", process, process);
    read_start(path, children);
    char *rest;
    long child = strtol(children, &rest, 10);
    return strtol(rest, NULL, 10) == 0 ? (pid_t)child : 0;
}

void program_look_past_shells(program *program) {
    for (int depth = 0; depth < MOST_NESTED_SHELLS; depth++) {
        char executable[PATH_MAX];
        read_link(program, "exe", executable);
        pid_t child = matches_any(executable, shells) ? only_child(program->process) : 0;
        if (child <= 0) {
            return;
        }
        program->process = child;
    }
}
