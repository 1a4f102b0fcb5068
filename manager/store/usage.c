/* Usage: by user and project, by pool and by image, and what images take. */
#include "cluster/program/clock.h"
#include "manager/store/ledger.h"

/* Unlike sum(), total() cannot overflow, and it is exact up to nine thousand million units. */
#define TOTALS "count(DISTINCT job), sum(tasks), total(held_cpu_ms), total(used_cpu_ms)"

/* Reads those four into any of Usage's rows, and moves `column` past them. */
#define READ_TOTALS(usage, row, column)                                                            \
    do {                                                                                           \
        (usage).jobs = sqlite3_column_int64(row, (column)++);                                      \
        (usage).tasks = sqlite3_column_int64(row, (column)++);                                     \
        (usage).held_cpu_ms = sqlite3_column_int64(row, (column)++);                               \
        (usage).used_cpu_ms = sqlite3_column_int64(row, (column)++);                               \
    } while (0)

/* For rows with these columns. An active job's `time_ms` is ?7, which is now. */
#define IS_WANTED                                                                                  \
    "time_ms >= ?4 AND time_ms < ?5 AND ?2 IN (0, user) AND ?3 IN (0, project) "                   \
    "AND (?1 IN (0, user) OR project IN " VIEWERS_OWN_PROJECTS ") "

#define ALL_USAGE                                                                                  \
    "(SELECT job, time_ms, user, project, tasks, held_cpu_ms, used_cpu_ms, charged, image, "       \
    "    image_owner FROM usage UNION ALL "                                                        \
    "SELECT id, ?7, owner, project, open_tasks, open_wall_ms * cpus, open_cpu_ms, 0, image, "      \
    "    image_owner FROM jobs WHERE ended_ms IS NULL)"

static bool visit_usage(store *store, const char *sql, const record_filter *filter,
                        row_visitor *visit, message_list *rows, hydra_status *status) {
    return connection_visit(store->reader, sql,
                            SQL_VALUES(FILTER_VALUES(filter), sql_integer(wall_clock_ms())), visit,
                            rows, status);
}

/* ---- By user and project ---- */

static void add_usage(sqlite3_stmt *row, void *rows) {
    int column = 0;
    Hydra__V1__Usage__Row usage = HYDRA__V1__USAGE__ROW__INIT;
    usage.user = column_borrow(row, column++);
    usage.project = column_borrow(row, column++);
    READ_TOTALS(usage, row, column);
    usage.charged_microunits = sqlite3_column_int64(row, column);
    message_list_add_copy(rows, &usage.base);
}

bool store_list_usage(store *store, const record_filter *filter, message_list *rows,
                      hydra_status *status) {
    static const char sql[] =
        "SELECT (SELECT name FROM users WHERE id = user), "
        "(SELECT name FROM projects WHERE id = project), " TOTALS ", total(charged) "
        "FROM " ALL_USAGE " WHERE " IS_WANTED "GROUP BY project, user ORDER BY 2, 1";
    return visit_usage(store, sql, filter, add_usage, rows, status);
}

/* ---- By image ---- */

static void add_image_usage(sqlite3_stmt *row, void *rows) {
    int column = 0;
    Hydra__V1__Usage__ImageRow usage = HYDRA__V1__USAGE__IMAGE_ROW__INIT;
    usage.image = column_borrow(row, column++);
    usage.owner = column_borrow(row, column++);
    READ_TOTALS(usage, row, column);
    usage.charged_microunits = sqlite3_column_int64(row, column);
    message_list_add_copy(rows, &usage.base);
}

bool store_list_image_usage(store *store, const record_filter *filter, message_list *rows,
                            hydra_status *status) {
    static const char sql[] =
        "SELECT image, (SELECT name FROM users WHERE id = image_owner), " TOTALS ", total(charged) "
        "FROM " ALL_USAGE " WHERE image IS NOT NULL AND " IS_WANTED
        "GROUP BY image, image_owner ORDER BY 1, 2";
    return visit_usage(store, sql, filter, add_image_usage, rows, status);
}

static void add_storage(sqlite3_stmt *row, void *rows) {
    Hydra__V1__Usage__StorageRow storage = HYDRA__V1__USAGE__STORAGE_ROW__INIT;
    storage.user = column_borrow(row, 0);
    storage.images = sqlite3_column_int64(row, 1);
    storage.size_bytes = sqlite3_column_int64(row, 2);
    message_list_add_copy(rows, &storage.base);
}

bool store_list_image_storage(store *store, const record_filter *filter, message_list *rows,
                              hydra_status *status) {
    return connection_visit(
        store->reader,
        "SELECT (SELECT name FROM users WHERE id = owner), sum(names), sum(size_bytes) FROM ("
        "    SELECT owner, count(*) AS names, size_bytes FROM images "
        "    WHERE ? IN (0, owner) AND ? IN (0, owner) GROUP BY owner, digest) "
        "GROUP BY owner ORDER BY 1",
        SQL_VALUES(sql_integer(filter->viewer), sql_integer(filter->user)), add_storage, rows,
        status);
}

/* ---- By pool ---- */

static void add_pool_usage(sqlite3_stmt *row, void *rows) {
    int column = 0;
    Hydra__V1__Usage__PoolRow usage = HYDRA__V1__USAGE__POOL_ROW__INIT;
    usage.pool = column_borrow(row, column++);
    READ_TOTALS(usage, row, column);
    message_list_add_copy(rows, &usage.base);
}

bool store_list_pool_usage(store *store, const record_filter *filter, message_list *rows,
                           hydra_status *status) {
    static const char sql[] =
        "SELECT pool, " TOTALS " FROM ("
        "    SELECT part.*, time_ms, user, project "
        "    FROM pool_usage AS part CROSS JOIN usage USING (job, generation) UNION ALL "
        "    SELECT part.*, ?7, owner, project FROM jobs CROSS JOIN pool_usage AS part "
        "    ON job = id AND part.generation = " UNSETTLED " WHERE ended_ms IS NULL) "
        "WHERE " IS_WANTED "GROUP BY pool ORDER BY pool";
    return visit_usage(store, sql, filter, add_pool_usage, rows, status);
}

static void add_job_pool(sqlite3_stmt *row, void *parts) {
    int column = 0;
    Hydra__V1__Job__PoolPart part = HYDRA__V1__JOB__POOL_PART__INIT;
    part.pool = column_borrow(row, column++);
    part.tasks = sqlite3_column_int64(row, column++);
    part.held_cpu_ms = sqlite3_column_int64(row, column++);
    part.used_cpu_ms = sqlite3_column_int64(row, column);
    message_list_add_copy(parts, &part.base);
}

bool store_list_job_pools(store *store, int64_t job, message_list *parts, hydra_status *status) {
    return connection_visit(store->reader,
                            "SELECT pool, sum(tasks), total(held_cpu_ms), total(used_cpu_ms) "
                            "FROM pool_usage WHERE job = ? GROUP BY pool ORDER BY pool",
                            SQL_VALUES(sql_integer(job)), add_job_pool, parts, status);
}
