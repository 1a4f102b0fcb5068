/* Images. Who uses one is checked on the thread that writes, so no job gets one that is going. */
#include "manager/store/images.h"

#include <inttypes.h>
#include <stdio.h>

#include "cluster/program/clock.h"
#include "manager/store/private.h"

#define SELECT_IMAGE                                                                               \
    "SELECT owner, is_shared, size_bytes, created_ms, digest, name, architecture, "                \
    "(SELECT name FROM users WHERE users.id = owner) FROM images "

Hydra__V1__Image image_record_describe(image_record *record) {
    Hydra__V1__Image image = HYDRA__V1__IMAGE__INIT;
    image.name = record->name;
    image.owner = record->owner;
    image.digest = record->digest.text;
    image.size_bytes = record->size_bytes;
    image.architecture = record->architecture;
    image.user = record->user_name;
    image.is_shared = record->is_shared;
    image.created_ms = record->created_ms;
    return image;
}

/* ---- Changes ---- */

static bool check_counts(connection *connection, const void *data, hydra_status *status) {
    const int64_t *owner = data;
    int64_t own;
    int64_t all;
    if (!connection_read_integer(connection, "SELECT count(*) FROM images WHERE owner = ?",
                                 SQL_VALUES(sql_integer(*owner)), &own, status) ||
        !connection_read_integer(connection, "SELECT count(*) FROM images", NULL, &all, status)) {
        return false;
    }
    if (own > MOST_IMAGES_PER_USER) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                "you have your limit of %d images: remove one",
                                MOST_IMAGES_PER_USER);
    }
    return all <= MOST_IMAGES ||
           hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                            "the cluster has its limit of %d images: remove one", MOST_IMAGES);
}

void store_add_image(store *store, const image_record *image, store_callback *done, void *context) {
    change *change = change_create(done, context);
    change_add(change,
               "INSERT INTO images (owner, name, is_shared, digest, size_bytes, architecture, "
               "created_ms) VALUES (?, ?, ?, ?, ?, ?, ?)",
               SQL_VALUES(sql_integer(image->owner), sql_text(image->name),
                          sql_integer(image->is_shared), sql_text(image->digest.text),
                          sql_integer(image->size_bytes), sql_text(image->architecture),
                          sql_integer(wall_clock_ms())));
    change_add_work(change, check_counts, &image->owner, sizeof image->owner);
    writer_submit(store->writer, change);
}

#define IMAGE_VALUES(image)                                                                        \
    SQL_VALUES(sql_text((image)->digest.text), sql_integer((image)->owner), sql_text((image)->name))

static bool check_is_unused(connection *connection, const void *data, hydra_status *status) {
    const image_record *image = data;
    int64_t job;
    if (!connection_read_integer(connection,
                                 "SELECT id FROM jobs WHERE image_digest = ? AND image_owner = ? "
                                 "AND image = ? AND ended_ms IS NULL LIMIT 1",
                                 IMAGE_VALUES(image), &job, status)) {
        return status->code == HYDRA_NOT_FOUND;
    }
    return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                            "job %" PRId64 " uses the image %s: wait for it, or cancel it first",
                            job, image->name);
}

void store_remove_image(store *store, const image_record *image, store_callback *done,
                        void *context) {
    change *change = change_create(done, context);
    change_add_work(change, check_is_unused, image, sizeof *image);
    change_add(change, "DELETE FROM images WHERE digest = ? AND owner = ? AND name = ?",
               IMAGE_VALUES(image));
    writer_submit(store->writer, change);
}

static bool check_exists(connection *connection, const void *data, hydra_status *status) {
    const image_record *image = data;
    int64_t count;
    return connection_read_integer(
               connection,
               "SELECT count(*) FROM images WHERE digest = ? AND owner = ? AND name = ?",
               IMAGE_VALUES(image), &count, status) &&
           (count > 0 || hydra_status_set(status, HYDRA_NOT_FOUND,
                                          "the image %s has just been removed", image->name));
}

void change_give_image_to_new_job(change *change, const Hydra__V1__Image *given) {
    image_record image = {.owner = given->owner};
    snprintf(image.name, sizeof image.name, "%s", given->name);
    snprintf(image.digest.text, sizeof image.digest.text, "%s", given->digest);
    change_add_work(change, check_exists, &image, sizeof image);
    change_add(change,
               "UPDATE jobs SET image_digest = ?, image_owner = ?, image = ? "
               "WHERE id = (SELECT max(id) FROM jobs)",
               IMAGE_VALUES(&image));
}

/* ---- Reads ---- */

static image_record read_image(sqlite3_stmt *row) {
    int column = 0;
    image_record image;
    image.owner = sqlite3_column_int64(row, column++);
    image.is_shared = sqlite3_column_int(row, column++);
    image.size_bytes = sqlite3_column_int64(row, column++);
    image.created_ms = sqlite3_column_int64(row, column++);
    column_text(row, column++, image.digest.text, sizeof image.digest.text);
    column_text(row, column++, image.name, sizeof image.name);
    column_text(row, column++, image.architecture, sizeof image.architecture);
    column_text(row, column, image.user_name, sizeof image.user_name);
    return image;
}

bool store_find_image(store *store, int64_t user, const char *name, image_record *image,
                      hydra_status *status) {
    sqlite3_stmt *row = connection_query(
        store->reader,
        SELECT_IMAGE "WHERE name = ?2 AND (owner = ?1 OR is_shared) ORDER BY owner != ?1 LIMIT 1",
        SQL_VALUES(sql_integer(user), sql_text(name)), status);
    if (row) {
        *image = read_image(row);
        sqlite3_reset(row);
    }
    return row != NULL;
}

static void add_image(sqlite3_stmt *row, void *images) {
    image_record record = read_image(row);
    Hydra__V1__Image image = image_record_describe(&record);
    message_list_add_copy(images, &image.base);
}

bool store_list_images(store *store, int64_t viewer, message_list *images, hydra_status *status) {
    return connection_visit(store->reader,
                            SELECT_IMAGE "WHERE ? IN (0, owner) OR is_shared ORDER BY name, owner",
                            SQL_VALUES(sql_integer(viewer)), add_image, images, status);
}
