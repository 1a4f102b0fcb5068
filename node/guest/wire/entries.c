/* Turning files into frames, and frames into files. */
#include "node/guest/wire/entries.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PERMISSIONS (S_IRWXU | S_IRWXG | S_IRWXO)
#define WAY_MODE (S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH)

static bool fail_with(int error) {
    errno = error;
    return false;
}

static bool close_after(int fd, bool ok) {
    int error = errno;
    return close(fd) == 0 ? ok || fail_with(error) : false;
}

/* ---- Sending ---- */

typedef struct draft {
    char data[PATH_MAX + FRAME_PIECE_BYTES];
    size_t name_size; /* with the NUL */
} draft;

static bool begin_draft(draft *draft, const char *name) {
    draft->name_size = (size_t)snprintf(draft->data, PATH_MAX, "%s", name) + 1;
    return draft->name_size <= PATH_MAX || fail_with(ENAMETOOLONG);
}

static bool send_draft(const entry_sender *sender, const draft *draft, frame_kind kind, mode_t mode,
                       ssize_t size) {
    return size >= 0 &&
           sender->send((frame){kind, mode, draft->data, draft->name_size + (size_t)size},
                        sender->context);
}

bool entries_send_file(const entry_sender *sender, int file, const char *name, mode_t mode) {
    draft draft;
    bool ok = begin_draft(&draft, name);
    ssize_t size = FRAME_PIECE_BYTES;
    for (frame_kind kind = FRAME_ENTRY; ok && size == FRAME_PIECE_BYTES; kind = FRAME_PIECE) {
        size = read(file, draft.data + draft.name_size, FRAME_PIECE_BYTES);
        mode_t until_whole = size == FRAME_PIECE_BYTES ? S_IWUSR : 0;
        ok = send_draft(sender, &draft, kind, S_IFREG | mode | until_whole, size);
    }
    return ok;
}

static bool send_entry(const entry_sender *sender, const FTSENT *entry, const char *name) {
    draft draft;
    if (!begin_draft(&draft, name)) {
        return false;
    }
    mode_t mode = entry->fts_statp->st_mode;
    switch (entry->fts_info) {
    case FTS_F: {
        int file = open(entry->fts_accpath, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        return file >= 0 && close_after(file, entries_send_file(sender, file, name, mode));
    }
    case FTS_D:
        return send_draft(sender, &draft, FRAME_ENTRY, mode, 0);
    case FTS_SL:
    case FTS_SLNONE:
        return send_draft(sender, &draft, FRAME_ENTRY, mode,
                          readlink(entry->fts_accpath, draft.data + draft.name_size, PATH_MAX));
    default:
        return entry->fts_errno == 0 || fail_with(entry->fts_errno);
    }
}

bool entries_send_tree(const entry_sender *sender, const char *root, const char *prefix) {
    FTS *walk = fts_open((char *[]){(char *)root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk) {
        return false;
    }
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(walk));) {
        if (entry->fts_level == FTS_ROOTLEVEL || entry->fts_info == FTS_DP) {
            continue;
        }
        char name[PATH_MAX + 1];
        snprintf(name, sizeof name, "%s%s", prefix, entry->fts_path + strlen(root) + 1);
        entry_choice choice = sender->choose ? sender->choose(name, sender->context) : ENTRY_WANTED;
        if (choice == ENTRY_WANTED) {
            ok = send_entry(sender, entry, name);
        } else if (choice == ENTRY_UNWANTED) {
            fts_set(walk, entry, FTS_SKIP);
        }
    }
    int error = errno;
    fts_close(walk);
    return ok || fail_with(error);
}

/* ---- Receiving ---- */

static bool is_plain_component(const char *component) {
    return component[0] && strcmp(component, ".") != 0 && strcmp(component, "..") != 0;
}

/* Opens the directory that holds `*name`, making any that is missing, and leaves only the leaf. */
static int open_parent(int root, char **name) {
    int parent = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (int depth = 1; parent >= 0; depth++) {
        char *component = strsep(name, "/");
        if (!is_plain_component(component) || depth > ENTRY_MAX_DEPTH) {
            close(parent);
            errno = EINVAL;
            return -1;
        }
        if (!*name) {
            *name = component;
            break;
        }
        bool exists = mkdirat(parent, component, WAY_MODE) == 0 || errno == EEXIST;
        int inner = exists
                        ? openat(parent, component, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                        : -1;
        close_after(parent, false);
        parent = inner;
    }
    return parent;
}

static bool write_all(int file, const char *data, size_t size_bytes) {
    for (ssize_t size; size_bytes > 0; data += size, size_bytes -= (size_t)size) {
        if ((size = write(file, data, size_bytes)) < 0) {
            return false;
        }
    }
    return true;
}

/* The owner keeps the right to read, without which a guest could not be saved. */
static bool receive_file(int parent, const char *leaf, const frame *body,
                         const struct timespec *time) {
    int how = body->kind == FRAME_ENTRY ? O_CREAT | O_EXCL : O_APPEND;
    int file = openat(parent, leaf, O_WRONLY | O_NOFOLLOW | O_CLOEXEC | how, S_IRUSR | S_IWUSR);
    return file >= 0 &&
           close_after(file, write_all(file, body->data, body->size_bytes) &&
                                 fchmod(file, (body->number & PERMISSIONS) | S_IRUSR) == 0 &&
                                 (!time || futimens(file, (struct timespec[]){*time, *time}) == 0));
}

static bool receive_link(int parent, const char *leaf, const frame *body) {
    char target[PATH_MAX] = "";
    if (body->size_bytes >= sizeof target) {
        return fail_with(EINVAL);
    }
    memcpy(target, body->data, body->size_bytes);
    return symlinkat(target, parent, leaf) == 0;
}

static bool receive_in(int parent, const char *leaf, const frame *body,
                       const struct timespec *time) {
    if (body->kind == FRAME_ENTRY) {
        unlinkat(parent, leaf, 0);
    }
    if (body->kind == FRAME_PIECE || S_ISREG(body->number)) {
        return receive_file(parent, leaf, body, time);
    }
    if (S_ISDIR(body->number)) {
        return mkdirat(parent, leaf, (body->number & PERMISSIONS) | S_IRWXU) == 0 ||
               errno == EEXIST;
    }
    return S_ISLNK(body->number) ? receive_link(parent, leaf, body) : fail_with(EINVAL);
}

bool entries_receive(int root, const frame *frame, const struct timespec *time) {
    char name[PATH_MAX];
    size_t name_size = strnlen(frame->data, frame->size_bytes) + 1;
    if (name_size > frame->size_bytes || name_size > sizeof name) {
        return fail_with(EINVAL);
    }
    char *leaf = memcpy(name, frame->data, name_size);
    struct frame body = {frame->kind, frame->number, (const char *)frame->data + name_size,
                         frame->size_bytes - name_size};
    int parent = open_parent(root, &leaf);
    return parent >= 0 && close_after(parent, receive_in(parent, leaf, &body, time));
}

/* ---- Globs ---- */

/* Copies the first component, and returns what follows it. */
static const char *split(const char *path, char component[PATH_MAX]) {
    size_t length = strcspn(path, "/");
    snprintf(component, PATH_MAX, "%.*s", (int)length, path);
    return path + length + (path[length] == '/');
}

entry_choice entries_match(const char *glob, const char *name) {
    char wanted[PATH_MAX];
    char found[PATH_MAX];
    while (glob[0] && name[0]) {
        const char *rest = split(glob, wanted);
        if (!strcmp(wanted, "**") && rest[0]) {
            for (; name[0]; name = split(name, found)) {
                if (entries_match(rest, name) == ENTRY_WANTED) {
                    return ENTRY_WANTED;
                }
            }
            return ENTRY_ON_THE_WAY;
        }
        glob = rest;
        name = split(name, found);
        if (strcmp(wanted, found) != 0 && fnmatch(wanted, found, FNM_PERIOD) != 0) {
            return ENTRY_UNWANTED;
        }
    }
    return glob[0] ? ENTRY_ON_THE_WAY : ENTRY_WANTED;
}
