/* The cache's items. All who claim one share its fetch or its build. */
#include "node/cache/items.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cluster/archive/format.h"
#include "cluster/archive/tree.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "node/cache/eviction.h"
#include "node/cache/fetch.h"
#include "node/cache/layout.h"
#include "node/helper.h"
#include "node/sandbox/host.h"
#include "node/sandbox/memory_files.h"

/* With less free space than this, a build that says that the disk is full is believed. */
#define LOW_DISK_BYTES (1024UL * 1024 * 1024)

struct item_set {
    node *node;
    char *directory;
    evictor *evictor; /* NULL once stopped */
    LIST_HEAD(, item) claimed;
};

struct item {
    item_set *set;
    LIST_ENTRY(item) link;
    LIST_HEAD(, item_claim) claims;
    item_kind kind;
    int64_t owner;
    hydra_digest digest;
    char *root; /* its entry in the cache's directory */
    const char *name;
    char *files; /* these four are a unit's; an image has the first two */
    char *mark;
    char *keep;
    Hydra__V1__Sandbox *sandbox; /* NULL for an administrator's */

    bool is_coming;
    fetch *fetch;
    item_claim archive; /* a unit's, until it is built */
    helper *build;
    item_failure *failure; /* gathers a build's log */
};

bool text_blames_disk(const void *text, size_t size_bytes) {
    static const char *const signs[] = {"No space left on device", "Disk quota exceeded"};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (memmem(text, size_bytes, signs[i], strlen(signs[i]))) {
            return true;
        }
    }
    return false;
}

static void end_work(item *item) {
    fetch_abandon(item->fetch);
    helper_abandon(item->build);
    item_claim_drop(&item->archive);
    free(item->failure);
    item->fetch = NULL;
    item->build = NULL;
    item->failure = NULL;
    item->is_coming = false;
}

static void settle(item *item, const item_failure *failure) {
    item_claim guard = {.item = item};
    LIST_INSERT_HEAD(&item->claims, &guard, link);
    item->is_coming = false;
    for (item_claim *claim = LIST_FIRST(&item->claims), *next; claim; claim = next) {
        next = LIST_NEXT(claim, link);
        if (claim->is_waiting) {
            claim->is_waiting = false;
            claim->settled(failure, claim->context);
        }
    }
    end_work(item);
    item_claim_drop(&guard);
}

/* `kind` is for a failure that is not the node's. */
static void fail(item *item, item_failure *failure, Hydra__V1__Outcome__Kind kind,
                 const hydra_status *status) {
    bool disk_is_full = status->code == HYDRA_RESOURCE_EXHAUSTED;
    if (disk_is_full) {
        items_make_room(item->set);
    }
    bool is_nodes_fault = disk_is_full || status->code == HYDRA_UNAVAILABLE;
    failure->kind = is_nodes_fault ? HYDRA__V1__OUTCOME__KIND__NODE_FAULT : kind;
    memcpy(failure->reason, status->message, sizeof failure->reason);
    log_warning("%s: %s", item->name, status->message);
    settle(item, failure);
}

/* ---- Archives ---- */

static void on_fetched(const hydra_status *status, void *context) {
    item *item = context;
    item->fetch = NULL;
    if (status->code != HYDRA_OK) {
        fail(item, &(item_failure){0}, HYDRA__V1__OUTCOME__KIND__NOT_STARTED, status);
        return;
    }
    evictor_note_growth(item->set->evictor, hy_tree_measure(item->root));
    settle(item, NULL);
}

static void start_fetch(item *item) {
    path trash;
    if (hy_path_format(&trash, NULL, "%s/" TRASH_DIRECTORY, item->set->directory)) {
        hy_directory_create(trash.text, NULL); /* if it fails, so does the fetch */
    }
    item->fetch =
        fetch_start(item->set->node, item->owner, item->digest.text, item->root, on_fetched, item);
}

/* ---- Units and images ---- */

static void on_build_output(ProtobufCBinaryData chunk, void *context) {
    item_failure *failure = ((item *)context)->failure;
    size_t taken = chunk.len < BUILD_LOG_BYTES ? chunk.len : BUILD_LOG_BYTES;
    size_t room = BUILD_LOG_BYTES - taken;
    size_t kept = failure->log_bytes < room ? failure->log_bytes : room;
    memmove(failure->log, failure->log + failure->log_bytes - kept, kept);
    memcpy(failure->log + kept, chunk.data + chunk.len - taken, taken);
    failure->log_bytes = kept + taken;
}

static bool mark_built(const item *item, hydra_status *status) {
    int fd = open(item->mark, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) {
        return hy_file_error(status, "create", item->mark);
    }
    close(fd);
    return true;
}

static bool is_low_on_space(const char *directory) {
    struct statvfs disk;
    return statvfs(directory, &disk) == 0 && disk.f_blocks > 0 &&
           disk.f_bavail * disk.f_frsize < LOW_DISK_BYTES;
}

/*
 * Compilers remove what they half wrote, so the disk may no longer look full. The log alone is not
 * enough: a script that fills some other disk would be tried for ever, and pause the node each
 * time.
 */
static bool build_filled_disk(const item *item) {
    if (!text_blames_disk(item->failure->log, item->failure->log_bytes)) {
        return false;
    }
    return is_low_on_space(item->root) || is_low_on_space(item->keep) ||
           (!item->sandbox && is_low_on_space(hy_temporary_root()));
}

static void on_built(const hydra_status *verdict, void *context) {
    item *item = context;
    item->build = NULL;
    hydra_status status = *verdict;
    if (status.code == HYDRA_OK && mark_built(item, &status)) {
        log_info("built %s", item->name);
        evictor_note_growth(item->set->evictor, strtoll(verdict->message, NULL, 10));
        settle(item, NULL);
        return;
    }
    if (status.code == HYDRA_ABORTED && item->keep && build_filled_disk(item)) {
        hydra_status_set(&status, HYDRA_RESOURCE_EXHAUSTED,
                         "%s, and says that the node's disk is full", status.message);
    }
    fail(item, item->failure,
         item->kind == IMAGE_ITEM ? HYDRA__V1__OUTCOME__KIND__NOT_STARTED
                                  : HYDRA__V1__OUTCOME__KIND__BUILD_FAILED,
         &status);
}

static int write_confinement(const item *item) {
    Hydra__Node__Confinement confinement =
        sandbox_host_confine(item->set->node->sandbox_host, item->sandbox);
    confinement.keep_directory = text_as_bytes(item->keep);
    return message_file_create(&confinement.base);
}

/* If the confinement cannot be written, the helper finds its input empty and says so. */
static void start_build(item *item) {
    const char *builder = item->sandbox ? SANDBOXED_BUILD_HELPER : BUILD_HELPER;
    helper_order order = {
        .arguments =
            (const char *[]){item->kind == IMAGE_ITEM ? IMAGE_HELPER : builder,
                             item_claim_path(&item->archive), item->root, item->keep, NULL},
        .input = item->sandbox ? write_confinement(item) : -1,
        .output = on_build_output,
        .done = on_built,
        .context = item,
    };
    unlink(item->mark);
    item->failure = allocate(1, sizeof *item->failure);
    hydra_status status;
    item->build = helper_start(item->set->node, &order, &status);
    if (order.input >= 0) {
        close(order.input);
    }
    if (!item->build) {
        on_built(&status, item);
    }
}

static void on_archive_settled(const item_failure *failure, void *context) {
    if (failure) {
        settle(context, failure);
    } else {
        start_build(context);
    }
}

static void start_unit(item *item) {
    item->archive = (item_claim){.settled = on_archive_settled, .context = item};
    item_claim_take(&item->archive, item->set, ARCHIVE_ITEM, item->owner, item->digest.text);
    if (!item->archive.is_waiting) {
        start_build(item);
    }
}

/* ---- Claims ---- */

static const char *const kind_suffixes[] = {
    [ARCHIVE_ITEM] = "", [UNIT_ITEM] = UNIT_SUFFIX, [IMAGE_ITEM] = IMAGE_SUFFIX};

static item *find_or_add(item_set *set, item_kind kind, int64_t owner, const char *digest,
                         bool is_sandboxed) {
    item *item;
    LIST_FOREACH(item, &set->claimed, link) {
        if (item->kind == kind && item->owner == owner && !strcmp(item->digest.text, digest) &&
            (item->sandbox != NULL) == is_sandboxed) {
            return item;
        }
    }
    item = allocate(1, sizeof *item);
    *item = (struct item){.set = set, .kind = kind, .owner = owner};
    snprintf(item->digest.text, sizeof item->digest.text, "%s", digest);
    const char *suffix = is_sandboxed ? SANDBOXED_SUFFIX : "";
    item->root = format_text("%s/%" PRId64 "-%s%s%s", set->directory, owner, digest,
                             kind_suffixes[kind], suffix);
    item->name = item->root + strlen(set->directory) + 1;
    if (kind != ARCHIVE_ITEM) {
        item->files = format_text("%s/" UNIT_FILES, item->root);
        item->mark = format_text("%s/" UNIT_MARK, item->root);
    }
    if (kind == UNIT_ITEM) {
        item->keep = format_text("%s/" KEEP_DIRECTORY "/%" PRId64 "%s",
                                 set->node->identity.directory.text, owner, suffix);
    }
    LIST_INSERT_HEAD(&set->claimed, item, link);
    return item;
}

/* The disk is asked each time, so the cache may be deleted at any moment. */
static bool touch(const item *item) {
    return utimensat(AT_FDCWD, item->root, NULL, 0) == 0 &&
           (item->kind == ARCHIVE_ITEM ||
            (access(item->mark, F_OK) == 0 && access(item->files, F_OK) == 0));
}

void item_claim_take(item_claim *claim, item_set *items, item_kind kind, int64_t owner,
                     const char *digest) {
    item *item = find_or_add(items, kind, owner, digest, claim->sandbox != NULL);
    if (claim->sandbox) {
        hydra_message_free(item->sandbox);
        item->sandbox = copy_message(&claim->sandbox->base);
    }
    claim->item = item;
    claim->is_waiting = item->is_coming || !touch(item);
    LIST_INSERT_HEAD(&item->claims, claim, link);
    if (claim->is_waiting && !item->is_coming && items->evictor) {
        item->is_coming = true;
        (kind == ARCHIVE_ITEM ? start_fetch : start_unit)(item);
    }
}

const char *item_claim_path(const item_claim *claim) {
    return claim->item->kind == ARCHIVE_ITEM ? claim->item->root : claim->item->files;
}

const char *item_claim_keep_path(const item_claim *claim) {
    return claim->item->keep;
}

void item_claim_drop(item_claim *claim) {
    item *item = claim->item;
    if (!item) {
        return;
    }
    claim->item = NULL;
    LIST_REMOVE(claim, link);
    if (LIST_EMPTY(&item->claims)) {
        LIST_REMOVE(item, link);
        end_work(item);
        free(item->root);
        free(item->files);
        free(item->mark);
        free(item->keep);
        hydra_message_free(item->sandbox);
        free(item);
    }
}

/* ---- The set ---- */

static bool is_claimed(const char *name, void *context) {
    const item_set *items = context;
    const item *item;
    LIST_FOREACH(item, &items->claimed, link) {
        size_t length = strlen(item->name);
        if (!strncmp(name, item->name, length) &&
            (!name[length] || !strcmp(name + length, DRAFT_SUFFIX))) {
            return true;
        }
    }
    return false;
}

item_set *items_create(node *node) {
    item_set *items = allocate(1, sizeof *items);
    items->node = node;
    items->directory = format_text("%s/" CACHE_DIRECTORY, node->identity.directory.text);
    items->evictor = evictor_create(node, items->directory, is_claimed, items);
    return items;
}

void items_make_room(item_set *items) {
    if (items->evictor) {
        evictor_note_full_disk(items->evictor);
    }
}

void items_stop(item_set *items) {
    evictor_destroy(items->evictor);
    items->evictor = NULL;
    item *item;
    LIST_FOREACH(item, &items->claimed, link) {
        end_work(item);
    }
}

void items_destroy(item_set *items) {
    free(items->directory);
    free(items);
}
