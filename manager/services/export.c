/* Accounting.Export. It reads one page at a time, as fast as the caller takes them. */
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/accounting/csv.h"
#include "manager/services/accounting.h"

/* Where the next page begins. */
typedef struct cursor {
    record_filter filter;
    bool has_more;
} cursor;

/* Writes one page, and moves the cursor past it. */
typedef bool page_writer(manager *manager, cursor *cursor, csv *csv, hydra_status *status);

static const char *name_in(const ProtobufCEnumDescriptor *type, unsigned number) {
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, (int)number);
    return value ? value->name : "";
}

/* ---- The tables ---- */

/* One cell, such as "slurm=12.500 sge=3.000". */
static void write_pool_parts(const message_list *parts, csv *csv) {
    char *text = copy_text("");
    for (size_t i = 0; i < parts->count; i++) {
        const Hydra__V1__Job__PoolPart *part = parts->items[i];
        char *longer = format_text("%s%s%s=%.3f", text, i > 0 ? " " : "", part->pool,
                                   (double)part->held_cpu_ms / MS_PER_SECOND);
        free(text);
        text = longer;
    }
    csv_text(csv, text);
    free(text);
}

static bool write_job(store *store, const job_record *job, csv *csv, hydra_status *status) {
    char *nodes = store_get_job_nodes(store, job->id, status);
    message_list pools = {0};
    if (!nodes || !store_list_job_pools(store, job->id, &pools, status)) {
        message_list_free(&pools);
        free(nodes);
        return false;
    }
    csv_integer(csv, job->id);
    csv_text(csv, job->user_name);
    csv_text(csv, job->project_name);
    csv_text(csv, job->summary);
    csv_text(csv, name_in(&hydra__v1__job__state__descriptor, job_record_state(job)));
    csv_time(csv, job->created_ms);
    csv_time(csv, job->ended_ms);
    csv_integer(csv, job->task_count);
    csv_integer(csv, job->failed_count - job->blameless_count);
    csv_integer(csv, job->cpus);
    csv_text(csv, nodes);
    csv_seconds(csv, job->total_wall_ms);
    csv_seconds(csv, job->total_cpu_ms);
    csv_integer(csv, job->peak_memory_bytes);
    csv_units(csv, job->charged_microunits);
    csv_text(csv, job->image);
    csv_integer(csv, job->kvm_count);
    csv_integer(csv, job->emulated_count);
    write_pool_parts(&pools, csv);
    csv_end_row(csv);
    message_list_free(&pools);
    free(nodes);
    return true;
}

static bool write_jobs(manager *manager, cursor *cursor, csv *csv, hydra_status *status) {
    job_page *page = allocate(1, sizeof *page);
    bool ok = store_list_jobs(manager->store, &cursor->filter,
                              HYDRA__V1__JOB__STATE__STATE_UNSPECIFIED, page, status);
    for (size_t i = 0; ok && i < page->count; i++) {
        ok = write_job(manager->store, &page->jobs[i], csv, status);
        cursor->filter.before_id = page->jobs[i].id;
    }
    cursor->has_more = page->has_older;
    free(page);
    return ok;
}

#define TOTALS_HEADINGS "jobs,tasks,held_cpu_seconds,used_cpu_seconds"

static void write_totals(csv *csv, int64_t jobs, int64_t tasks, int64_t held_cpu_ms,
                         int64_t used_cpu_ms) {
    csv_integer(csv, jobs);
    csv_integer(csv, tasks);
    csv_seconds(csv, held_cpu_ms);
    csv_seconds(csv, used_cpu_ms);
}

static void write_usage_row(const void *item, csv *csv) {
    const Hydra__V1__Usage__Row *row = item;
    csv_text(csv, row->user);
    csv_text(csv, row->project);
    write_totals(csv, row->jobs, row->tasks, row->held_cpu_ms, row->used_cpu_ms);
    csv_units(csv, row->charged_microunits);
}

static void write_pool_row(const void *item, csv *csv) {
    const Hydra__V1__Usage__PoolRow *row = item;
    csv_text(csv, row->pool);
    write_totals(csv, row->jobs, row->tasks, row->held_cpu_ms, row->used_cpu_ms);
    csv_seconds(csv, row->total_borrowed_cpu_ms);
    csv_seconds(csv, row->total_held_cpu_ms);
}

static void write_image_row(const void *item, csv *csv) {
    const Hydra__V1__Usage__ImageRow *row = item;
    csv_text(csv, row->image);
    csv_text(csv, row->owner);
    write_totals(csv, row->jobs, row->tasks, row->held_cpu_ms, row->used_cpu_ms);
    csv_units(csv, row->charged_microunits);
}

static void write_storage_row(const void *item, csv *csv) {
    const Hydra__V1__Usage__StorageRow *row = item;
    csv_text(csv, row->user);
    csv_integer(csv, row->images);
    csv_integer(csv, row->size_bytes);
}

/* For a table that is one page. It frees the rows. */
static void write_whole(message_list *rows, void (*write_row)(const void *row, csv *csv),
                        cursor *cursor, csv *csv) {
    for (size_t i = 0; i < rows->count; i++) {
        write_row(rows->items[i], csv);
        csv_end_row(csv);
    }
    cursor->has_more = false;
    message_list_free(rows);
}

static bool write_usage(manager *manager, cursor *cursor, csv *csv, hydra_status *status) {
    message_list rows = {0};
    bool ok = store_list_usage(manager->store, &cursor->filter, &rows, status);
    write_whole(&rows, write_usage_row, cursor, csv);
    return ok;
}

static bool write_pools(manager *manager, cursor *cursor, csv *csv, hydra_status *status) {
    message_list rows = {0};
    bool ok = list_pool_usage(manager, &cursor->filter, &rows, status);
    write_whole(&rows, write_pool_row, cursor, csv);
    return ok;
}

static bool write_images(manager *manager, cursor *cursor, csv *csv, hydra_status *status) {
    message_list rows = {0};
    bool ok = store_list_image_usage(manager->store, &cursor->filter, &rows, status);
    write_whole(&rows, write_image_row, cursor, csv);
    return ok;
}

static bool write_storage(manager *manager, cursor *cursor, csv *csv, hydra_status *status) {
    message_list rows = {0};
    bool ok = store_list_image_storage(manager->store, &cursor->filter, &rows, status);
    write_whole(&rows, write_storage_row, cursor, csv);
    return ok;
}

static bool write_ledger(manager *manager, cursor *cursor, csv *csv, hydra_status *status) {
    message_list entries = {0};
    bool ok =
        store_list_ledger(manager->store, &cursor->filter, &entries, &cursor->has_more, status);
    for (size_t i = 0; i < entries.count; i++) {
        const Hydra__V1__LedgerEntry *entry = entries.items[i];
        csv_integer(csv, entry->id);
        csv_time(csv, entry->time_ms);
        csv_text(csv, name_in(&hydra__v1__ledger_entry__kind__descriptor, entry->kind));
        csv_text(csv, entry->project);
        csv_text(csv, entry->user);
        csv_integer(csv, entry->job);
        csv_units(csv, entry->microunits);
        csv_text(csv, entry->note);
        csv_end_row(csv);
        cursor->filter.before_id = entry->id;
    }
    message_list_free(&entries);
    return ok;
}

static const struct {
    const char *headings;
    page_writer *write;
} tables[] = {
    [HYDRA__V1__EXPORT_REQUEST__TABLE__JOBS] =
        {"id,user,project,name,state,submitted,ended,tasks,failed,cpus,nodes,wall_seconds,"
         "cpu_seconds,peak_memory_bytes,charged_units,image,kvm_tasks,emulated_tasks,"
         "held_cpu_seconds_by_pool",
         write_jobs},
    [HYDRA__V1__EXPORT_REQUEST__TABLE__USAGE] = {"user,project," TOTALS_HEADINGS ",charged_units",
                                                 write_usage},
    [HYDRA__V1__EXPORT_REQUEST__TABLE__LEDGER] = {"id,time,kind,project,user,job,units,note",
                                                  write_ledger},
    [HYDRA__V1__EXPORT_REQUEST__TABLE__POOLS] =
        {"pool," TOTALS_HEADINGS ",total_borrowed_cpu_seconds,total_held_cpu_seconds", write_pools},
    [HYDRA__V1__EXPORT_REQUEST__TABLE__IMAGES] = {"image,owner," TOTALS_HEADINGS ",charged_units",
                                                  write_images},
    [HYDRA__V1__EXPORT_REQUEST__TABLE__STORAGE] = {"user,images,size_bytes", write_storage},
};

/* ---- The call ---- */

typedef struct export {
    manager *manager;
    const char *headings; /* NULL once they are sent */
    page_writer *write;
    cursor cursor;
}
export;

/* The page is for free(), even if this fails. */
static bool write_page(const export *export, cursor *cursor, ProtobufCBinaryData *page,
                       hydra_status *status) {
    char *text;
    csv csv = {.stream = must(open_memstream(&text, &page->len))};
    if (export->headings) {
        fputs(export->headings, csv.stream);
        csv_end_row(&csv);
    }
    bool ok = export->write(export->manager, cursor, &csv, status);
    if (fclose(csv.stream) != 0) {
        out_of_memory();
    }
    page->data = (uint8_t *)text;
    return ok;
}

static void send_pages(hydra_v1_accounting_export_call *call, void *context) {
    export *export = context;
    while (export->cursor.has_more) {
        cursor next = export->cursor;
        Hydra__V1__ExportPiece piece = HYDRA__V1__EXPORT_PIECE__INIT;
        hydra_status status;
        bool ok = write_page(export, &next, &piece.data, &status);
        bool is_sent = ok && hydra_v1_accounting_export_send(call, &piece) == HYDRA_SENT;
        free(piece.data.data);
        if (!ok) {
            fail_call(call->base, &status);
        }
        if (!is_sent) {
            return;
        }
        export->headings = NULL;
        export->cursor = next;
    }
    hydra_call_finish(call->base);
}

static void on_cancelled(hydra_v1_accounting_export_call *call, const hydra_status *reason,
                         void *context) {
    (void)context;
    fail_call(call->base, reason);
}

static void on_done(hydra_v1_accounting_export_call *call, void *context) {
    (void)call;
    free(context);
}

void handle_export(hydra_v1_accounting_export_call *call, const Hydra__V1__ExportRequest *request,
                   void *state) {
    static const hydra_v1_accounting_export_events events = {
        .writable = send_pages, .cancelled = on_cancelled, .done = on_done};
    manager *manager = state;
    record_filter filter;
    hydra_status status;
    if ((size_t)request->table >= COUNT_OF(tables) || !tables[request->table].write) {
        hydra_call_fail(call->base, HYDRA_INVALID_ARGUMENT,
                        "name a table: JOBS, USAGE, LEDGER, POOLS, IMAGES or STORAGE");
    } else if (!read_usage_filter(manager, call->base, request->filter, &filter, &status)) {
        fail_call(call->base, &status);
    } else {
        export *export = allocate(1, sizeof *export);
        *export = (struct export){
            manager, tables[request->table].headings, tables[request->table].write, {filter, true}};
        hydra_v1_accounting_export_listen(call, &events, export);
        send_pages(call, export);
    }
}
