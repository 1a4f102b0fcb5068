/* Reading the static node list, and dialling what it holds. */
#include "manager/node_list.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/stat.h>

#include "cluster/program/line_file.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/nodes.h"

#define DEFAULT_NODE_PORT "7402"
#define CHECK_INTERVAL_MS 500
#define HOST_MAX_BYTES 253
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define SEPARATORS ", \t"

/* ---- The file's contents ---- */

/* Targets for hydra_server_dial(), in strcmp() order with no repeats. */
typedef struct target_list {
    char **targets;
    size_t count;
} target_list;

static bool add_target(target_list *list, const char *host, long port, hydra_status *status) {
    if (list->count == MAX_NODES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the list has over %d addresses",
                                MAX_NODES);
    }
    list->targets = grow(list->targets, list->count, sizeof *list->targets);
    list->targets[list->count++] = format_text("%s:%ld", host, port);
    return true;
}

/* In brackets, perhaps with a zone. */
static bool is_ipv6(const char *host) {
    size_t length = strlen(host);
    if (host[0] != '[' || host[length - 1] != ']') {
        return false;
    }
    char *bare = copy_bytes(host + 1, strcspn(host + 1, "%]"));
    struct in6_addr address;
    bool is_valid = inet_pton(AF_INET6, bare, &address) == 1;
    free(bare);
    return is_valid;
}

static bool add_hosts(target_list *list, const char *hosts, long port, hydra_status *status) {
    size_t length = strlen(hosts);
    /* A node set would refuse a long domain name. */
    bool is_plain = strspn(hosts, HOST_CHARACTERS) == length && length <= HOST_MAX_BYTES &&
                    strchr(hosts, '.') > hosts;
    if (is_plain || is_ipv6(hosts)) {
        return add_target(list, hosts, port, status);
    }
    hydra_nodeset *set = must(hydra_nodeset_create());
    bool ok = hydra_nodeset_add(set, hosts, status);
    for (size_t i = 0; ok && i < hydra_nodeset_count(set); i++) {
        ok = add_target(list, hydra_nodeset_name(set, i), port, status);
    }
    hydra_nodeset_destroy(set);
    return ok;
}

/* The length of `text` up to the first of `stops` that is not in brackets. */
static size_t span_outside_brackets(const char *text, const char *stops) {
    size_t length = 0;
    for (bool is_inside = false; text[length] && (is_inside || !strchr(stops, text[length]));
         length++) {
        is_inside = text[length] == '[' || (is_inside && text[length] != ']');
    }
    return length;
}

static bool add_entry(target_list *list, char *entry, hydra_status *status) {
    char *colon = entry + span_outside_brackets(entry, ":");
    const char *digits = *colon ? colon + 1 : DEFAULT_NODE_PORT;
    long port = digits[strspn(digits, "0123456789")] ? 0 : strtol(digits, NULL, 10);
    if (colon == entry || port < 1 || port > UINT16_MAX) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "bad address \"%.80s\": write HOST, HOST:PORT or [V6]:PORT", entry);
    }
    *colon = '\0';
    return add_hosts(list, entry, port, status);
}

static bool add_line(char *line, void *list, hydra_status *status) {
    bool ok = true;
    while (ok && *(line += strspn(line, SEPARATORS))) {
        size_t length = span_outside_brackets(line, SEPARATORS);
        char *entry = copy_bytes(line, length);
        ok = add_entry(list, entry, status);
        free(entry);
        line += length;
    }
    return ok;
}

static int compare_targets(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Free the list, whatever the result. A missing file is HYDRA_NOT_FOUND. */
static bool target_list_read(target_list *list, const char *file, hydra_status *status) {
    *list = (target_list){0};
    bool ok = line_file_read_all(file, add_line, list, status);
    if (list->count > 0) {
        qsort(list->targets, list->count, sizeof *list->targets, compare_targets);
    }
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (kept > 0 && !strcmp(list->targets[kept - 1], list->targets[i])) {
            free(list->targets[i]);
        } else {
            list->targets[kept++] = list->targets[i];
        }
    }
    list->count = kept;
    return ok;
}

static void target_list_free(target_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->targets[i]);
    }
    free(list->targets);
}

static bool holds(const target_list *list, const char *target) {
    return list->count > 0 &&
           bsearch(&target, list->targets, list->count, sizeof *list->targets, compare_targets);
}

/* ---- Following the file ---- */

struct node_list {
    manager *manager;
    path file;
    struct event *timer;
    struct stat seen; /* all zeros while there is no file */
    bool has_changed;
    target_list dialled;
};

/* Takes `wanted`. */
static void dial_only(node_list *list, target_list wanted) {
    hydra_server *server = list->manager->server;
    for (size_t i = 0; i < list->dialled.count; i++) {
        const char *target = list->dialled.targets[i];
        if (!holds(&wanted, target) && !hydra_server_hang_up(server, target)) {
            out_of_memory();
        }
    }
    for (size_t i = 0; i < wanted.count; i++) {
        hydra_status status;
        const char *target = wanted.targets[i];
        if (!holds(&list->dialled, target) && !hydra_server_dial(server, target, &status)) {
            log_error("%s: %s", list->file.text, status.message);
        }
    }
    if (wanted.count > 0 || list->dialled.count > 0) {
        log_info("dialling %zu address%s from %s", wanted.count, wanted.count == 1 ? "" : "es",
                 list->file.text);
    }
    target_list_free(&list->dialled);
    list->dialled = wanted;
}

static bool load(node_list *list, bool may_be_missing, hydra_status *status) {
    target_list wanted;
    if (!target_list_read(&wanted, list->file.text, status) &&
        !(may_be_missing && status->code == HYDRA_NOT_FOUND)) {
        target_list_free(&wanted);
        return false;
    }
    dial_only(list, wanted);
    return true;
}

/* Returns whether the file differs from the last time. */
static bool look(node_list *list) {
    struct stat before = list->seen;
    if (stat(list->file.text, &list->seen) != 0) {
        list->seen = (struct stat){0};
    }
    return before.st_ino != list->seen.st_ino || before.st_size != list->seen.st_size ||
           before.st_ctim.tv_sec != list->seen.st_ctim.tv_sec ||
           before.st_ctim.tv_nsec != list->seen.st_ctim.tv_nsec;
}

/* A file is read once it has stopped changing, so that half of an editor's save drops no node. */
static void on_check_time(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    node_list *list = context;
    bool had_changed = list->has_changed;
    list->has_changed = look(list);
    hydra_status status;
    if (had_changed && !list->has_changed && !load(list, true, &status)) {
        log_error("%s; the list stays as it was", status.message);
    }
    timer_start(list->timer, CHECK_INTERVAL_MS);
}

node_list *node_list_start(manager *manager, const char *file, hydra_status *status) {
    node_list *list = allocate(1, sizeof *list);
    list->manager = manager;
    list->timer = must(evtimer_new(manager->loop.base, on_check_time, list));
    bool has_name = file ? hy_path_format(&list->file, status, "%s", file)
                         : hy_home_path(&list->file, NODE_LIST_FILE, status);
    look(list);
    if (!has_name || !load(list, !file, status)) {
        node_list_destroy(list);
        return NULL;
    }
    timer_start(list->timer, CHECK_INTERVAL_MS);
    return list;
}

void node_list_destroy(node_list *list) {
    if (list) {
        event_free(list->timer);
        target_list_free(&list->dialled);
        free(list);
    }
}
