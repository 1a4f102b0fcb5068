/* Listing jobs, by whichever index passes over the fewest; and listing a job's nodes. */
#include "cluster/program/memory.h"
#include "cluster/program/name_list.h"
#include "manager/store/ledger.h"

/* As job_record_state(), with the numbers of hydra.v1.Job.State and of job_stop. */
#define STATE                                                                                      \
    "CASE WHEN ended_ms IS NULL THEN 1 WHEN stop = 1 THEN 4 "                                      \
    "WHEN stop = 2 OR failed_count > 0 AND NOT forgives_failures THEN 3 ELSE 2 END"

#define IDS(index, condition)                                                                      \
    "SELECT id FROM jobs " index " WHERE " condition " AND id < ?6 AND NOT forgotten "             \
    "AND ?2 IN (0, owner) AND ?3 IN (0, project) AND created_ms >= ?4 AND created_ms < ?5 "        \
    "AND (?7 = 0 OR ?7 = " STATE ") "                                                              \
    "AND (?1 IN (0, owner) OR project IN " VIEWERS_OWN_PROJECTS ") ORDER BY id DESC LIMIT ?8"

#define IDS_OF_USER(user) IDS("INDEXED BY jobs_by_owner", "owner = " user)
#define IDS_IN_PROJECTS(list) IDS("INDEXED BY jobs_by_project", "project > 0 AND project IN " list)

static const char *choose_query(const record_filter *filter, Hydra__V1__Job__State state) {
    if (state == HYDRA__V1__JOB__STATE__ACTIVE) {
        return IDS("INDEXED BY jobs_by_end", "ended_ms IS NULL");
    }
    if (filter->viewer != 0 && filter->user != filter->viewer) {
        return "SELECT id FROM (" IDS_OF_USER("?1 AND ?2 = 0") ") UNION SELECT id FROM ("   //
            IDS_IN_PROJECTS("(SELECT id FROM projects WHERE owner = ?1 AND ?3 IN (0, id))") //
            ") ORDER BY id DESC LIMIT ?8";
    }
    if (filter->user != 0) {
        return IDS_OF_USER("?2");
    }
    return filter->project != 0 ? IDS_IN_PROJECTS("(?3)") : IDS("NOT INDEXED", "1");
}

typedef struct id_page {
    int64_t ids[JOB_PAGE_SIZE + 1];
    size_t count;
} id_page;

static void add_id(sqlite3_stmt *row, void *context) {
    id_page *page = context;
    page->ids[page->count++] = sqlite3_column_int64(row, 0);
}

bool store_list_jobs(store *store, const record_filter *filter, Hydra__V1__Job__State state,
                     job_page *page, hydra_status *status) {
    id_page found = {.count = 0};
    bool ok = connection_visit(
        store->reader, choose_query(filter, state),
        SQL_VALUES(FILTER_VALUES(filter), sql_integer(state), sql_integer(COUNT_OF(found.ids))),
        add_id, &found, status);
    page->count = 0;
    page->has_older = found.count > JOB_PAGE_SIZE;
    for (size_t i = 0; ok && i < found.count && i < JOB_PAGE_SIZE; i++) {
        bool is_there = store_get_job(store, found.ids[i], &page->jobs[page->count], status);
        page->count += is_there;
        ok = is_there || status->code == HYDRA_NOT_FOUND;
    }
    return ok;
}

typedef struct text_list {
    char **items;
    size_t count;
} text_list;

static void add_text(sqlite3_stmt *row, void *context) {
    text_list *list = context;
    list->items = grow(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = column_copy(row, 0);
}

char *store_get_job_nodes(store *store, int64_t id, hydra_status *status) {
    text_list nodes = {0};
    bool ok = connection_visit(store->reader, "SELECT node FROM job_nodes WHERE job = ?",
                               SQL_VALUES(sql_integer(id)), add_text, &nodes, status);
    name_list names = {0};
    for (size_t i = 0; ok && i < nodes.count; i++) {
        name_list_add(&names, nodes.items[i]);
    }
    char *folded = ok ? name_list_fold(&names) : NULL;
    for (size_t i = 0; i < nodes.count; i++) {
        free(nodes.items[i]);
    }
    free(nodes.items);
    return folded;
}
