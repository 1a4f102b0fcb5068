/*
 * Writing an archive's entries. Each directory on the way is opened from the one before, and never
 * through a link. libarchive's own writer works in the process's current directory and changes its
 * umask, which a library may not do.
 */
#include "cluster/archive/extract.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cluster/archive/format.h"
#include "cluster/archive/tree.h"

#define IMPLIED_DIRECTORY_MODE 0755
#define MODE_DIGITS 3
#define MAX_READ_ONLY_BYTES (64 * 1024 * 1024)

typedef struct extraction {
    struct archive *reader;
    hydra_status *status;
    int root;
    struct timespec times[2];
    archive_tally tally;

    /* Directories that can get their modes only once they are filled: a name, then the mode. */
    file_names read_only;
    size_t read_only_bytes;
} extraction;

/* Where an entry goes. */
typedef struct place {
    path name;
    const char *leaf;
    int parent;
} place;

bool hy_archive_damaged(struct archive *reader, hydra_status *status) {
    if (archive_errno(reader) == ENOMEM) {
        return hy_out_of_memory(status);
    }
    const char *cause = archive_error_string(reader);
    return hydra_status_set(status, HYDRA_DATA_LOSS, "the archive cannot be read: %s",
                            cause ? cause : "it is damaged");
}

/* ---- Places ---- */

static int enter(extraction *extraction, int parent, const char *leaf, const char *name) {
    int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int directory = openat(parent, leaf, flags);
    if (directory < 0 && errno == ENOENT &&
        (mkdirat(parent, leaf, IMPLIED_DIRECTORY_MODE) == 0 || errno == EEXIST)) {
        directory = openat(parent, leaf, flags);
    }
    if (directory < 0 && (errno == ENOTDIR || errno == ELOOP)) {
        hydra_status_set(extraction->status, HYDRA_INVALID_ARGUMENT,
                         "\"%.200s\" could land outside its directory: \"%s\" is a link or a file",
                         name, leaf);
    } else if (directory < 0) {
        hy_file_error(extraction->status, "create", name);
    }
    return directory;
}

static void leave(const extraction *extraction, int directory) {
    if (directory >= 0 && directory != extraction->root) {
        close(directory);
    }
}

/* On success, leave() the place's parent. */
static bool find_place(extraction *extraction, const char *name, place *place) {
    if (!hy_entry_name_clean(name, &place->name, extraction->status)) {
        return false;
    }
    place->parent = extraction->root;
    char *leaf = place->name.text;
    for (char *slash; place->parent >= 0 && (slash = strchr(leaf, '/')); leaf = slash + 1) {
        *slash = '\0';
        int next = enter(extraction, place->parent, leaf, name);
        *slash = '/';
        leave(extraction, place->parent);
        place->parent = next;
    }
    place->leaf = leaf;
    return place->parent >= 0;
}

static bool cannot_write(extraction *extraction, const place *place) {
    return hy_file_error(extraction->status, "write", place->name.text);
}

/* Writing into what is there could reach another file, through a link of either kind. */
static bool clear_place(extraction *extraction, const place *place) {
    return unlinkat(place->parent, place->leaf, 0) == 0 || errno == ENOENT ||
           cannot_write(extraction, place);
}

/* ---- Entries ---- */

static bool write_contents(extraction *extraction, const place *place, int fd) {
    int64_t end = 0;
    for (;;) {
        const void *data = NULL;
        size_t size = 0;
        la_int64_t offset = end;
        int result = archive_read_data_block(extraction->reader, &data, &size, &offset);
        if (result != ARCHIVE_OK && result != ARCHIVE_EOF) {
            return hy_archive_damaged(extraction->reader, extraction->status);
        }
        int64_t hole = offset > end ? offset - end : 0;
        if (!hy_archive_count(&extraction->tally, 0, hole, extraction->status) ||
            !hy_archive_count(&extraction->tally, 0, (int64_t)size, extraction->status)) {
            return false;
        }
        if (hole > 0 && (ftruncate(fd, offset) != 0 || lseek(fd, 0, SEEK_END) < 0)) {
            return cannot_write(extraction, place);
        }
        if (result == ARCHIVE_EOF) {
            return true;
        }
        if (!hy_write_all(fd, data, size)) {
            return cannot_write(extraction, place);
        }
        end += hole + (int64_t)size;
    }
}

static bool write_file(extraction *extraction, const place *place, mode_t mode) {
    int fd = openat(place->parent, place->leaf, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    S_IRUSR | S_IWUSR);
    if (fd < 0) {
        return cannot_write(extraction, place);
    }
    bool ok = write_contents(extraction, place, fd);
    /* A file system such as FAT keeps neither, and the contents are still wanted there. */
    fchmod(fd, mode);
    futimens(fd, extraction->times);
    return close(fd) == 0 ? ok : ok && cannot_write(extraction, place);
}

static bool write_hard_link(extraction *extraction, const place *link, const char *target_name) {
    place target;
    if (!find_place(extraction, target_name, &target)) {
        return false;
    }
    bool ok = !strcmp(target.name.text, link->name.text) ||
              (clear_place(extraction, link) &&
               (linkat(target.parent, target.leaf, link->parent, link->leaf, 0) == 0 ||
                cannot_write(extraction, link)));
    leave(extraction, target.parent);
    return ok;
}

static bool set_directory_mode(extraction *extraction, const place *place, mode_t mode) {
    int directory = enter(extraction, place->parent, place->leaf, place->name.text);
    if (directory < 0) {
        return false;
    }
    close(directory);
    /* As for a file, on a file system with no modes; or the directory is someone else's. */
    return fchmodat(place->parent, place->leaf, mode, 0) == 0 || errno == EPERM ||
           errno == EOPNOTSUPP || cannot_write(extraction, place);
}

static bool write_directory(extraction *extraction, const place *place, mode_t mode) {
    if (!set_directory_mode(extraction, place, mode | S_IRWXU)) {
        return false;
    }
    if ((mode & S_IRWXU) == S_IRWXU) {
        return true;
    }
    char record[PATH_MAX + MODE_DIGITS + 1];
    extraction->read_only_bytes +=
        (size_t)snprintf(record, sizeof record, "%s/%03o", place->name.text, mode);
    return extraction->read_only_bytes <= MAX_READ_ONLY_BYTES
               ? hy_names_add(&extraction->read_only, record, extraction->status)
               : hydra_status_set(extraction->status, HYDRA_INVALID_ARGUMENT,
                                  "the names of read-only directories take more than 64 MiB");
}

static bool write_entry(extraction *extraction, const place *place, struct archive_entry *entry) {
    mode_t mode = archive_entry_perm(entry) & PERMISSION_BITS;
    mode_t type = archive_entry_filetype(entry);
    if (archive_entry_hardlink(entry)) {
        return write_hard_link(extraction, place, archive_entry_hardlink(entry));
    }
    if (type == AE_IFDIR) {
        return !place->leaf[0] || write_directory(extraction, place, mode);
    }
    if (type == AE_IFREG) {
        return clear_place(extraction, place) && write_file(extraction, place, mode);
    }
    if (type == AE_IFLNK && archive_entry_symlink(entry)) {
        return clear_place(extraction, place) &&
               (symlinkat(archive_entry_symlink(entry), place->parent, place->leaf) == 0 ||
                cannot_write(extraction, place));
    }
    return hydra_status_set(extraction->status, HYDRA_INVALID_ARGUMENT,
                            "\"%.200s\" is not a file, a directory or a link", place->name.text);
}

static bool write_entries(extraction *extraction) {
    for (bool ok = true; ok;) {
        struct archive_entry *entry;
        int result = archive_read_next_header(extraction->reader, &entry);
        if (result == ARCHIVE_EOF) {
            return true;
        }
        if ((result != ARCHIVE_OK && result != ARCHIVE_WARN) || !archive_entry_pathname(entry)) {
            return hy_archive_damaged(extraction->reader, extraction->status);
        }
        place place;
        if (!hy_archive_count(&extraction->tally, 1, 0, extraction->status) ||
            !find_place(extraction, archive_entry_pathname(entry), &place)) {
            return false;
        }
        ok = write_entry(extraction, &place, entry);
        leave(extraction, place.parent);
    }
    return false;
}

/* Archives list a directory before its contents, so going backwards never locks the way. */
static bool protect_directories(extraction *extraction) {
    bool ok = true;
    for (size_t i = extraction->read_only.count; ok && i-- > 0;) {
        char *record = extraction->read_only.names[i];
        char *digits = record + strlen(record) - MODE_DIGITS;
        mode_t mode = (mode_t)strtol(digits, NULL, 8);
        *digits = '\0';
        place place;
        if (!find_place(extraction, record, &place)) {
            return false;
        }
        ok = set_directory_mode(extraction, &place, mode);
        leave(extraction, place.parent);
    }
    return ok;
}

bool hy_extract(struct archive *reader, const char *directory, hydra_status *status) {
    struct timespec now = {.tv_sec = time(NULL)};
    extraction extraction = {.reader = reader,
                             .status = status,
                             .root = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC),
                             .times = {now, now}};
    if (extraction.root < 0) {
        return hy_file_error(status, "open", directory);
    }
    bool ok = write_entries(&extraction) && protect_directories(&extraction);
    hy_names_free(&extraction.read_only);
    close(extraction.root);
    return ok;
}
