/* Measuring a process tree's memory. */
#include "node/slots/tree_memory.h"

#include <dirent.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "node/probes/kernel_files.h"

#define MAX_PROCESSES (64 * 1024)
#define DIRECTORY_SIZE sizeof "/proc/2147483647/task/2147483647"

typedef struct process {
    pid_t id;
    pid_t parent;
} process;

typedef struct process_list {
    process *items;
    size_t count;
} process_list;

static void add(process_list *list, pid_t id, pid_t parent) {
    if (list->count < MAX_PROCESSES) {
        list->items = grow(list->items, list->count, sizeof *list->items);
        list->items[list->count++] = (process){id, parent};
    }
}

/* The next entry that is a number, or 0. Accepts NULL. */
static pid_t next_id(DIR *directory) {
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0) {
            return id;
        }
    }
    return 0;
}

static DIR *open_threads(pid_t process) {
    char directory[DIRECTORY_SIZE];
    snprintf(directory, sizeof directory, "/proc/%d/task", (int)process);
    return opendir(directory);
}

static void close_directory(DIR *directory) {
    if (directory) {
        closedir(directory);
    }
}

static char *read_thread_file(pid_t process, pid_t thread, const char *name) {
    char directory[DIRECTORY_SIZE];
    snprintf(directory, sizeof directory, "/proc/%d/task/%d", (int)process, (int)thread);
    return kernel_file_read(directory, name);
}

/* ---- Finding the processes ---- */

static void add_children(process_list *tree, pid_t parent) {
    DIR *threads = open_threads(parent);
    for (pid_t thread; (thread = next_id(threads));) {
        char *children = read_thread_file(parent, thread, "/children");
        pid_t child;
        for (char *next = children; next && (child = (pid_t)strtol(next, &next, 10)) > 0;) {
            add(tree, child, parent);
        }
        free(children);
    }
    close_directory(threads);
}

/* For a kernel that does not list a thread's children. */
static process_list list_all_processes(void) {
    process_list all = {0};
    DIR *processes = opendir("/proc");
    for (pid_t id; (id = next_id(processes));) {
        char *status = read_thread_file(id, id, "/status");
        add(&all, id, (pid_t)kernel_field(status, "PPid"));
        free(status);
    }
    close_directory(processes);
    return all;
}

/* This process comes first. */
static process_list list_tree(void) {
    bool lists_children = access("/proc/thread-self/children", R_OK) == 0;
    process_list all = lists_children ? (process_list){0} : list_all_processes();
    process_list tree = {0};
    add(&tree, getpid(), 0);
    for (size_t i = 0; i < tree.count; i++) {
        pid_t parent = tree.items[i].id;
        if (lists_children) {
            add_children(&tree, parent);
        }
        for (size_t j = 0; j < all.count; j++) {
            if (all.items[j].parent == parent) {
                add(&tree, all.items[j].id, parent);
            }
        }
    }
    free(all.items);
    return tree;
}

/* ---- Measuring them ---- */

/* The first thread's that has `field`: a main thread that has ended shows no memory. Or NULL. */
static char *read_memory_file(pid_t process, const char *name, const char *field) {
    char *text = NULL;
    DIR *threads = open_threads(process);
    for (pid_t thread; !text && (thread = next_id(threads));) {
        text = read_thread_file(process, thread, name);
        if (text && !strstr(text, field)) {
            free(text);
            text = NULL;
        }
    }
    close_directory(threads);
    return text;
}

static uint64_t resident_kib(process measured) {
    char *text = read_memory_file(measured.id, "/status", "RssAnon:");
    uint64_t kib = kernel_field(text, "RssAnon") + kernel_field(text, "RssShmem") +
                   kernel_field(text, "VmSwap");
    free(text);
    return kib;
}

/* Between vfork() and exec(), a child shows all its parent's memory as its own. */
static uint64_t proportional_kib(process measured) {
    if (syscall(SYS_kcmp, measured.id, measured.parent, KCMP_VM, 0, 0) == 0) {
        return 0;
    }
    char *text = read_memory_file(measured.id, "/smaps_rollup", "Pss_Anon:");
    uint64_t kib = text ? kernel_field(text, "Pss_Anon") + kernel_field(text, "Pss_Shmem") +
                              kernel_field(text, "SwapPss")
                        : resident_kib(measured);
    free(text);
    return kib;
}

static int64_t add_up(uint64_t (*measure_kib)(process)) {
    process_list tree = list_tree();
    uint64_t kib = 0;
    for (size_t i = 1; i < tree.count; i++) {
        kib += measure_kib(tree.items[i]);
    }
    free(tree.items);
    return (int64_t)(kib * BYTES_PER_KIB);
}

int64_t tree_memory_at_most_bytes(void) {
    return add_up(resident_kib);
}

int64_t tree_memory_bytes(void) {
    return add_up(proportional_kib);
}
