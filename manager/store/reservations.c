/* Reservations. */
#include "manager/store/reservations.h"

#include "cluster/program/clock.h"
#include "manager/store/private.h"

void store_add_reservation(store *store, const Hydra__V1__Reservation *reservation, int64_t user,
                           request_key request, store_callback *done, void *context) {
    change *change = change_create(done, context);
    change_add_with_message(change,
                            "INSERT INTO reservations (reservation, user, end_ms, maker, "
                            "request_id) VALUES (?, ?, ?, ?, ?)",
                            &reservation->base,
                            SQL_VALUES(sql_integer(user), sql_integer(reservation->end_ms),
                                       sql_integer(request.caller), sql_text(request.id)));
    change_add(change,
               "DELETE FROM reservations WHERE end_ms < ? AND " IS_OLD_REQUEST("reservations"),
               SQL_VALUES(sql_integer(wall_clock_ms()), sql_integer(REMEMBERED_REQUESTS)));
    writer_submit(store->writer, change);
}

void store_move_reservation(store *store, const Hydra__V1__Reservation *reservation) {
    change *change = change_create(NULL, NULL);
    change_add_with_message(change, "UPDATE reservations SET reservation = ? WHERE id = ?",
                            &reservation->base, SQL_VALUES(sql_integer(reservation->id)));
    writer_submit(store->writer, change);
}

void store_cancel_reservation(store *store, int64_t id, store_callback *done, void *context) {
    store_write(store, "UPDATE reservations SET end_ms = 0 WHERE id = ?",
                SQL_VALUES(sql_integer(id)), done, context);
}

void store_save_reservation_limits(store *store, const Hydra__V1__ReservationLimits *limits,
                                   store_callback *done, void *context) {
    change *change = change_create(done, context);
    if (hydra__v1__reservation_limits__has_most_cpu_percent(limits)) {
        change_save_setting(change, "reservation_most_cpu_percent", limits->most_cpu_percent);
    }
    if (hydra__v1__reservation_limits__has_longest_ms(limits)) {
        change_save_setting(change, "reservation_longest_ms", limits->longest_ms);
    }
    if (hydra__v1__reservation_limits__has_most_lead_ms(limits)) {
        change_save_setting(change, "reservation_most_lead_ms", limits->most_lead_ms);
    }
    if (hydra__v1__reservation_limits__has_most_per_user(limits)) {
        change_save_setting(change, "reservation_most_per_user", limits->most_per_user);
    }
    writer_submit(store->writer, change);
}

#define SELECT_RESERVATION "SELECT id, user, reservation FROM reservations "

static Hydra__V1__Reservation *query(store *store, const char *sql, const sql_value *values,
                                     int64_t *user, hydra_status *status) {
    sqlite3_stmt *row = connection_query(store->reader, sql, values, status);
    Hydra__V1__Reservation *found =
        row ? column_message(row, 2, &hydra__v1__reservation__descriptor, status) : NULL;
    if (found) {
        found->id = sqlite3_column_int64(row, 0);
        *user = sqlite3_column_int64(row, 1);
    }
    sqlite3_reset(row);
    return found;
}

Hydra__V1__Reservation *store_get_reservation(store *store, int64_t id, int64_t *user,
                                              hydra_status *status) {
    return query(store, SELECT_RESERVATION "WHERE id = ?", SQL_VALUES(sql_integer(id)), user,
                 status);
}

Hydra__V1__Reservation *store_find_reservation(store *store, request_key request, int64_t *user,
                                               hydra_status *status) {
    return query(store, SELECT_RESERVATION "WHERE maker = ? AND request_id = ?",
                 SQL_VALUES(sql_integer(request.caller), sql_text(request.id)), user, status);
}

Hydra__V1__Reservation *store_next_reservation(store *store, int64_t after_id, int64_t *user,
                                               hydra_status *status) {
    return query(store, SELECT_RESERVATION "WHERE id > ? AND end_ms > ? ORDER BY id LIMIT 1",
                 SQL_VALUES(sql_integer(after_id), sql_integer(wall_clock_ms())), user, status);
}
