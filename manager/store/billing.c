/*
 * Holding units for a job, and settling it. Each is a step of the change that starts or ends the
 * job, on the one thread that writes, so no two jobs can be promised the same units.
 */
#include <stdio.h>
#include <unistd.h>

#include "cluster/program/clock.h"
#include "cluster/program/units.h"
#include "manager/store/ledger.h"

/* With no time limit to go by, this much of each attempt is held at a time. */
#define INSTALMENT_MS (60LL * MS_PER_SECOND)

/* Or this part of what the job has used, if that is more, so that a long job has few holds. */
#define INSTALMENT_DIVISOR 4

#define LOOK_AHEAD_MS (3LL * MS_PER_SECOND)

/* ---- What a job can draw on ---- */

typedef struct bill {
    job_record job;
    bool has_account;
    tariff tariff;
    funds funds;
    payment held; /* for this job */
} bill;

enum bill_column {
    NORMAL_RATE = PURSE_COLUMN_COUNT,
    OVERRUN_RATE,
    ALLOWS_OVERRUN,
    HELD_FOR_JOB
};

static void add_to_bill(sqlite3_stmt *row, void *context) {
    bill *bill = context;
    purse purse = column_purse(row);
    bool is_shared = purse.user == SHARED_PURSE;
    bill->has_account = true;
    bill->tariff =
        (tariff){sqlite3_column_int64(row, NORMAL_RATE), sqlite3_column_int64(row, OVERRUN_RATE),
                 sqlite3_column_int(row, ALLOWS_OVERRUN)};
    *(is_shared ? &bill->funds.shared : &bill->funds.personal) = purse;
    *(is_shared ? &bill->held.shared : &bill->held.personal) =
        sqlite3_column_int64(row, HELD_FOR_JOB);
}

/* Fills in the rest of a bill that has only its job. */
static bool read_account(connection *connection, bill *bill, hydra_status *status) {
    const job_record *job = &bill->job;
    return job->project == 0 ||
           connection_visit(
               connection,
               "SELECT " PURSE_COLUMNS ", coalesce(normal_rate, ?4), coalesce(overrun_rate, ?4), "
               "allows_overrun, (SELECT -sum(microunits) FROM ledger "
               "    WHERE job = ?3 AND user = purses.user AND kind IN (?5, ?6)) "
               "FROM purses JOIN accounts USING (project) LEFT JOIN costs ON name = cost "
               "WHERE project = ?1 AND user IN (0, ?2)",
               SQL_VALUES(sql_integer(job->project), sql_integer(job->owner), sql_integer(job->id),
                          sql_integer(MICROUNITS_PER_UNIT),
                          sql_integer(HYDRA__V1__LEDGER_ENTRY__KIND__HOLD),
                          sql_integer(HYDRA__V1__LEDGER_ENTRY__KIND__RELEASE)),
               add_to_bill, bill, status);
}

static bool read_bill(connection *connection, int64_t job, bill *bill, hydra_status *status) {
    *bill = (struct bill){0};
    return read_job(connection, job, &bill->job, status) && read_account(connection, bill, status);
}

/* The price of the job's attempts for this long in all. */
static int64_t price_for(const bill *bill, int64_t wall_ms) {
    return price_of(capped_product(wall_ms, bill->job.cpus), bill->tariff.normal_rate);
}

/* What its hold lacks, to cover this much more than the attempts that are over. */
static int64_t shortfall(const bill *bill, int64_t wall_ms) {
    int64_t lacking = price_for(bill, capped_sum(bill->job.open_wall_ms, wall_ms)) -
                      bill->held.personal - bill->held.shared;
    return lacking > 0 ? lacking : 0;
}

static bool post(connection *connection, const bill *bill, Hydra__V1__LedgerEntry__Kind kind,
                 payment payment, hydra_status *status) {
    posting posting = {.kind = kind, .project = bill->job.project, .job = bill->job.id};
    int sign = kind == HYDRA__V1__LEDGER_ENTRY__KIND__RELEASE ? 1 : -1;
    return ledger_append(connection, &posting, bill->job.owner, sign * payment.personal, status) &&
           ledger_append(connection, &posting, SHARED_PURSE, sign * payment.shared, status);
}

/* ---- Holds ---- */

/* Beyond what is needed it takes at most half of what is left, and so leaves some for others. */
static bool hold(connection *connection, const bill *bill, int64_t needed, int64_t wanted,
                 hydra_status *status) {
    int64_t left = funds_available(&bill->funds) - needed;
    int64_t most = needed + (left > 0 ? (left + 1) / 2 : 0);
    return post(connection, bill, HYDRA__V1__LEDGER_ENTRY__KIND__HOLD,
                funds_draw(&bill->funds, wanted < most ? wanted : most), status);
}

static bool refuse(const bill *bill, int64_t needed, hydra_status *status) {
    const job_record *job = &bill->job;
    if (job->time_limit_ms == 0) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "project %s has no units available to %s, and may not over-run: "
                                "see \"hydractl account list\", and ask for a deposit",
                                job->project_name, job->user_name);
    }
    return hydra_status_set(
        status, HYDRA_FAILED_PRECONDITION,
        "the tasks may cost %s units, but project %s has %s available to %s, and may not over-run: "
        "ask for fewer tasks or CPUs or a shorter --time-limit, or for a deposit",
        units_exactly(needed).text, job->project_name,
        units_exactly(funds_available(&bill->funds)).text, job->user_name);
}

static bool hold_for_tasks(connection *connection, const bill *bill, int64_t task_count,
                           hydra_status *status) {
    const job_record *job = &bill->job;
    int64_t tasks_left = task_count - job->finished_count;
    int64_t needed;
    int64_t wanted;
    if (job->time_limit_ms > 0) {
        needed = wanted = shortfall(bill, capped_product(tasks_left, job->time_limit_ms));
    } else {
        wanted = bill->held.personal + bill->held.shared > 0 ? 0 : shortfall(bill, INSTALMENT_MS);
        needed = wanted > 0;
    }
    return bill->tariff.allows_overrun || needed <= funds_available(&bill->funds)
               ? hold(connection, bill, needed, wanted, status)
               : refuse(bill, needed, status);
}

static bool begin_run(connection *connection, const void *data, hydra_status *status) {
    int64_t id = *(const int64_t *)data;
    bill bill;
    if ((id == NEWEST_JOB &&
         !connection_read_integer(connection, "SELECT max(id) FROM jobs", NULL, &id, status)) ||
        !read_bill(connection, id, &bill, status)) {
        return false;
    }
    return !bill.has_account || bill.job.ended_ms != 0 ||
           (connection_run(connection, "UPDATE jobs SET is_charged = 1 WHERE id = ?",
                           SQL_VALUES(sql_integer(id)), status) &&
            hold_for_tasks(connection, &bill, bill.job.task_count, status));
}

void change_hold_for_run(change *change, int64_t job) {
    change_add_work(change, begin_run, &job, sizeof job);
}

typedef struct growth {
    int64_t job;
    int64_t task_count;
} growth;

static bool cover_growth(connection *connection, const void *data, hydra_status *status) {
    const growth *growth = data;
    bill bill;
    return read_bill(connection, growth->job, &bill, status) &&
           (!bill.job.is_charged || bill.job.sealed || growth->task_count <= bill.job.task_count ||
            hold_for_tasks(connection, &bill, growth->task_count, status));
}

void change_hold_for_tasks(change *change, int64_t job, int64_t task_count) {
    change_add_work(change, cover_growth, &(growth){job, task_count}, sizeof(growth));
}

/* ---- A job that outruns its hold ---- */

bool store_hold_is_short(store *store, const job_record *job, const meter_reading *reading) {
    bill bill = {.job = *job};
    if (!read_account(store->reader, &bill, NULL) || bill.tariff.allows_overrun) {
        return false;
    }
    bool looks_ahead = job->time_limit_ms == 0 && funds_available(&bill.funds) > 0;
    return shortfall(&bill, reading->wall_ms + looks_ahead * reading->count * LOOK_AHEAD_MS) > 0;
}

typedef struct extension {
    int64_t job;
    int64_t running_wall_ms;
    int64_t running_count;
} extension;

static bool stop_for_lack(connection *connection, const job_record *job, hydra_status *status) {
    char reason[JOB_SUMMARY_SIZE];
    snprintf(reason, sizeof reason,
             "project %s ran out of units, and may not over-run; after a deposit, use \"hydractl "
             "job retry\"",
             job->project_name);
    return connection_run(connection,
                          "UPDATE jobs SET stop = ?, stop_reason = ?, " END_EARLY " WHERE id = ?",
                          SQL_VALUES(sql_integer(STOPPED_BY_FAILURE), sql_text(reason),
                                     sql_integer(wall_clock_ms()), sql_integer(job->id)),
                          status);
}

static bool extend(connection *connection, const void *data, hydra_status *status) {
    const extension *extension = data;
    bill bill;
    if (!read_bill(connection, extension->job, &bill, status)) {
        return false;
    }
    if (bill.job.ended_ms != 0 || bill.tariff.allows_overrun) {
        return true;
    }
    int64_t running_ms = extension->running_wall_ms;
    int64_t needed = shortfall(&bill, running_ms);
    if (needed > funds_available(&bill.funds)) {
        return stop_for_lack(connection, &bill.job, status);
    }
    int64_t by_count_ms = extension->running_count * INSTALMENT_MS;
    int64_t by_age_ms = capped_sum(bill.job.open_wall_ms, running_ms) / INSTALMENT_DIVISOR;
    int64_t ahead_ms = by_count_ms > by_age_ms ? by_count_ms : by_age_ms;
    return hold(connection, &bill, needed, shortfall(&bill, running_ms + ahead_ms), status);
}

void store_extend_hold(store *store, int64_t job, const meter_reading *reading,
                       store_callback *done, void *context) {
    change *change = change_create(done, context);
    change_add_work(change, extend, &(extension){job, reading->wall_ms, reading->count},
                    sizeof(extension));
    change_settle_if_ended(change, store, job, reading->running);
    writer_submit(store->writer, change);
}

/* ---- Attempts that are not results ---- */

#define INSERT_SPENDING "INSERT INTO spent_attempts (job, id, wall_ms, cpu_ms, pool) "
#define COUNTING_ONCE                                                                              \
    " ON CONFLICT DO UPDATE SET wall_ms = max(wall_ms, excluded.wall_ms), "                        \
    "cpu_ms = max(cpu_ms, excluded.cpu_ms) WHERE NOT is_final"

void store_note_spending(store *store, int64_t job, uint64_t attempt_id, spending spent) {
    store_write_until_done(
        store,
        INSERT_SPENDING
        "SELECT id, ?, ?, ?, ? FROM jobs WHERE id = ? AND NOT is_settled" COUNTING_ONCE,
        SQL_VALUES(sql_integer((int64_t)attempt_id), sql_integer(spent.wall_ms),
                   sql_integer(spent.cpu_ms), sql_text(spent.pool ? spent.pool : ""),
                   sql_integer(job)),
        NULL, NULL);
}

void store_excuse_attempt(store *store, int64_t job, uint64_t attempt_id) {
    store_write_until_done(
        store,
        "INSERT INTO spent_attempts (job, id, is_final) SELECT id, ?, 1 FROM jobs "
        "WHERE id = ? AND NOT forgotten ON CONFLICT DO UPDATE SET is_final = 1",
        SQL_VALUES(sql_integer((int64_t)attempt_id), sql_integer(job)), NULL, NULL);
}

/* ---- Settling ---- */

#define AWAITS_SETTLING "jobs.id = ?1 AND ended_ms IS NOT NULL AND NOT is_settled"

static bool charge(connection *connection, bill *bill, int64_t cpu_ms, int64_t *charged,
                   hydra_status *status) {
    bill->funds.personal.held -= bill->held.personal;
    bill->funds.shared.held -= bill->held.shared;
    payment paid = funds_charge(&bill->funds, &bill->tariff, cpu_ms);
    *charged = paid.personal + paid.shared + paid.overrun;
    return post(connection, bill, HYDRA__V1__LEDGER_ENTRY__KIND__RELEASE, bill->held, status) &&
           post(connection, bill, HYDRA__V1__LEDGER_ENTRY__KIND__CHARGE, paid, status) &&
           post(connection, bill, HYDRA__V1__LEDGER_ENTRY__KIND__OVERRUN,
                (payment){.shared = paid.overrun}, status);
}

static bool close_books(connection *connection, const job_record *job, int64_t cpu_ms,
                        int64_t charged, hydra_status *status) {
    return connection_run(
               connection,
               "INSERT INTO usage (job, generation, time_ms, user, project, tasks, held_cpu_ms, "
               "used_cpu_ms, charged, image, image_owner) SELECT id, generation, ended_ms, owner, "
               "project, open_tasks, "
               "?, open_cpu_ms, ?, image, image_owner FROM jobs WHERE id = ?",
               SQL_VALUES(sql_integer(cpu_ms), sql_integer(charged), sql_integer(job->id)),
               status) &&
           connection_run(
               connection,
               "UPDATE pool_usage SET generation = ? WHERE job = ? AND generation = " UNSETTLED,
               SQL_VALUES(sql_integer(job->generation), sql_integer(job->id)), status) &&
           connection_run(connection,
                          "UPDATE jobs SET is_settled = 1, charged = ?, open_tasks = 0, "
                          "open_wall_ms = 0, open_cpu_ms = 0 WHERE id = ?",
                          SQL_VALUES(sql_integer(job->charged_microunits), sql_integer(job->id)),
                          status);
}

typedef struct ending {
    int64_t job;
    const char *hook_file; /* the store's */
} ending;

static bool settle(connection *connection, const void *data, hydra_status *status) {
    const ending *ending = data;
    int64_t id;
    if (!connection_read_integer(connection, "SELECT id FROM jobs WHERE " AWAITS_SETTLING,
                                 SQL_VALUES(sql_integer(ending->job)), &id, status)) {
        return status->code == HYDRA_NOT_FOUND;
    }
    bill bill;
    if (!read_bill(connection, id, &bill, status)) {
        return false;
    }
    job_record *job = &bill.job;
    int64_t cpu_ms = capped_product(job->open_wall_ms, job->cpus);
    int64_t charged = 0;
    if (job->is_charged && !charge(connection, &bill, cpu_ms, &charged, status)) {
        return false;
    }
    job->charged_microunits = capped_sum(job->charged_microunits, charged);
    return close_books(connection, job, cpu_ms, charged, status) &&
           (access(ending->hook_file, F_OK) != 0 || add_completion(connection, job, status));
}

void change_settle_if_ended(change *change, const store *store, int64_t job, const char *running) {
    if (running[0]) {
        change_add(change,
                   INSERT_SPENDING
                   "SELECT jobs.id, value ->> 0, value ->> 1, 0, value ->> 2 FROM jobs "
                   "CROSS JOIN json_each(?2) WHERE " AWAITS_SETTLING COUNTING_ONCE,
                   SQL_VALUES(sql_integer(job), sql_text(running)));
    }
    change_add_work(change, settle, &(ending){job, store->hook_file.text}, sizeof(ending));
}
