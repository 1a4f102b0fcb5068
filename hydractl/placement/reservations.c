/* hydractl reserve, and reservation list, cancel and limits. */
#include <inttypes.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/name_list.h"
#include "cluster/program/size.h"
#include "cluster/secret.h"
#include "hydra/v1/reservations.hydra.h"
#include "hydractl/amounts.h"
#include "hydractl/duration.h"
#include "hydractl/flag_words.h"
#include "hydractl/manager.h"
#include "hydractl/moment.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

static void write_reservations(FILE *stream, Hydra__V1__Reservation *const *list, size_t count) {
    table table = table_with_headings(
        (const char *[]){"ID", "USER", "CPUS", "MEMORY", "START", "END", "NODES", "NAME", NULL});
    for (size_t i = 0; i < count; i++) {
        const Hydra__V1__Reservation *each = list[i];
        name_list names = {0};
        for (size_t j = 0; j < each->n_slices; j++) {
            name_list_add(&names, each->slices[j]->node);
        }
        char *nodes = name_list_fold(&names);
        table_add(&table, "%" PRId64, each->id);
        table_add(&table, "%s", each->user);
        table_add(&table, "%d", each->cpus);
        table_add(&table, "%s", each->memory_bytes ? size_roughly(each->memory_bytes).text : "");
        table_add_date(&table, each->start_ms);
        table_add_date(&table, each->end_ms);
        table_add(&table, "%s", nodes);
        table_add(&table, "%s", each->name);
        free(nodes);
    }
    table_write(&table, stream);
    fflush(stream);
    for (size_t i = 0; i < count; i++) {
        if (list[i]->notice[0]) {
            report_note("reservation %" PRId64 ": %s", list[i]->id, list[i]->notice);
        }
    }
}

/* ---- reserve ---- */

static bool read_period(const invocation *invocation, Hydra__V1__Reservation *wanted) {
    if (flag_given(invocation, "end") == flag_given(invocation, "duration")) {
        report_usage(invocation, "give either --end or --duration");
        return false;
    }
    int64_t now_ms = wall_clock_ms();
    int64_t duration_ms = 0;
    wanted->start_ms = now_ms;
    if (!flag_moment(invocation, "start", now_ms, &wanted->start_ms) ||
        !flag_duration_with_unit(invocation, "duration", &duration_ms)) {
        return false;
    }
    wanted->end_ms = wanted->start_ms + duration_ms;
    const char *end = flag_value(invocation, "end");
    bool is_shift = end && (end[0] == '+' || end[0] == '-');
    return flag_moment(invocation, "end", is_shift ? now_ms : wanted->start_ms, &wanted->end_ms);
}

static void print_new_reservation(const void *message) {
    Hydra__V1__Reservation *made = (Hydra__V1__Reservation *)message;
    write_reservations(stderr, &made, 1);
    printf("%" PRId64 "\n", made->id);
}

static exit_status reserve(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__Reservation wanted = HYDRA__V1__RESERVATION__INIT;
    if (!flag_int32(invocation, "cpus", 1, INT32_MAX, &wanted.cpus) ||
        !flag_size(invocation, "mem", &wanted.memory_bytes) || !read_period(invocation, &wanted)) {
        return EXIT_USAGE;
    }
    if (wanted.cpus == 0) {
        return report_usage(invocation, "say how many --cpus to reserve");
    }
    wanted.name = flag_or_empty(invocation, "name");
    wanted.user = flag_or_empty(invocation, "user");
    wanted.nodes = flag_joined(invocation, "nodes");
    char request_id[RANDOM_ID_SIZE];
    Hydra__V1__ReserveRequest request = HYDRA__V1__RESERVE_REQUEST__INIT;
    request.request_id = request_id;
    request.reservation = &wanted;
    hydra_status status;
    Hydra__V1__Reservation *made =
        hy_random_id(request_id, &status)
            ? hydra_v1_reservations_reserve(channel, &request, &prompt_call, &status)
            : NULL;
    free(wanted.nodes);
    return show_reply(invocation, &hydra_v1_reservations_proto, made, &status,
                      print_new_reservation);
}

const command reserve_command = {
    .name = "reserve",
    .summary = "Reserve CPUs and memory for a time, and print the reservation's id",
    .usage = "--cpus N [--start TIME] (--end TIME | --duration TIME) [FLAGS]",
    .description =
        "A time is now, +2h from now, 14:30, \"2027-01-31 09:00\" in local time, or ISO 8601\n"
        "such as 2027-01-31T09:00Z. Jobs use it with --reservation ID.",
    .example = "id=$(hydractl reserve --cpus 16 --mem 32G --start 18:00 --duration 2h)\n"
               "hydractl submit --reservation $id --array 1-16 -- ./simulate",
    .flags = (const flag[]){{"cpus", 0, "N", "how many CPUs, on as few nodes as can be"},
                            {"mem", 0, "SIZE", "the memory for all of them, as in 32G"},
                            {"start", 0, "TIME", "when it begins (now)"},
                            {"end", 0, "TIME", "when it ends"},
                            {"duration", 0, "TIME", "or how long it lasts, as in 1h30m"},
                            {"nodes", 'w', "SET", "choose among these nodes"},
                            {"name", 0, "NAME", "what listings call it"},
                            {"user", 0, "NAME", "for administrators: whose it is"},
                            JSON_FLAG,
                            {0}},
    .run_with_manager = reserve,
};

/* ---- reservation list ---- */

static void print_listing(const void *message) {
    const Hydra__V1__ListReservationsResponse *listing = message;
    write_reservations(stdout, listing->reservations, listing->n_reservations);
}

static Hydra__V1__ListReservationsResponse *fetch(hydra_channel *channel, hydra_status *status) {
    Hydra__V1__ListReservationsRequest request = HYDRA__V1__LIST_RESERVATIONS_REQUEST__INIT;
    return hydra_v1_reservations_list_reservations(channel, &request, &prompt_call, status);
}

static exit_status list_reservations(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__ListReservationsResponse *listing = fetch(channel, &status);
    return show_reply(invocation, &hydra_v1_reservations_proto, listing, &status, print_listing);
}

const command reservation_list_command = {
    .name = "reservation list",
    .summary = "List the reservations that have not ended",
    .usage = "[--json]",
    .example = "hydractl reservation list",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = list_reservations,
};

/* ---- reservation cancel ---- */

static exit_status cancel_reservation(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__CancelReservationRequest request = HYDRA__V1__CANCEL_RESERVATION_REQUEST__INIT;
    request.id = parse_id(invocation->arguments[0]);
    if (request.id == 0) {
        return report_usage(invocation, "\"%s\" is not a reservation's id",
                            invocation->arguments[0]);
    }
    hydra_status status;
    Hydra__V1__Reservation *cancelled =
        hydra_v1_reservations_cancel_reservation(channel, &request, &prompt_call, &status);
    if (!cancelled) {
        return report_manager_failure(&status);
    }
    report_note("cancelled reservation %" PRId64, cancelled->id);
    hydra_message_free(cancelled);
    return EXIT_OK;
}

const command reservation_cancel_command = {
    .name = "reservation cancel",
    .summary = "Give a reservation up; its jobs go on as ordinary ones",
    .usage = "ID",
    .example = "hydractl reservation cancel 3",
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = cancel_reservation,
};

/* ---- reservation limits ---- */

static void print_limits(const void *message) {
    const Hydra__V1__ReservationLimits *limits = message;
    table table = table_with_headings((const char *[]){"LIMIT", "VALUE", "MEANING", NULL});
    table_add(&table, "percent");
    table_add(&table, "%" PRId64, limits->most_cpu_percent);
    table_add(&table, "how much of the cluster one user may have reserved at once");
    table_add(&table, "longest");
    table_add(&table, "%s", duration_exactly(limits->longest_ms).text);
    table_add(&table, "how long one may last");
    table_add(&table, "ahead");
    table_add(&table, "%s", duration_exactly(limits->most_lead_ms).text);
    table_add(&table, "how far from now one may start");
    table_add(&table, "per-user");
    table_add(&table, "%" PRId64, limits->most_per_user);
    table_add(&table, "how many one user may have");
    table_print(&table);
}

static bool read_limits(const invocation *invocation, Hydra__V1__ReservationLimits *changes) {
    if (flag_given(invocation, "percent")) {
        hydra__v1__reservation_limits__set_most_cpu_percent(changes, 0);
    }
    if (flag_given(invocation, "longest")) {
        hydra__v1__reservation_limits__set_longest_ms(changes, 0);
    }
    if (flag_given(invocation, "ahead")) {
        hydra__v1__reservation_limits__set_most_lead_ms(changes, 0);
    }
    if (flag_given(invocation, "per-user")) {
        hydra__v1__reservation_limits__set_most_per_user(changes, 0);
    }
    return flag_percent(invocation, "percent", &changes->most_cpu_percent) &&
           flag_duration_with_unit(invocation, "longest", &changes->longest_ms) &&
           flag_duration_with_unit(invocation, "ahead", &changes->most_lead_ms) &&
           flag_integer(invocation, "per-user", 0, INT32_MAX, &changes->most_per_user);
}

static exit_status show_or_change_limits(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__ReservationLimits changes = HYDRA__V1__RESERVATION_LIMITS__INIT;
    if (!read_limits(invocation, &changes)) {
        return EXIT_USAGE;
    }
    hydra_status status;
    Hydra__V1__ReservationLimits *limits;
    if (hydra__v1__reservation_limits__get_packed_size(&changes) > 0) {
        limits = hydra_v1_reservations_change_reservation_limits(channel, &changes, &prompt_call,
                                                                 &status);
    } else {
        Hydra__V1__ListReservationsResponse *listing = fetch(channel, &status);
        limits = listing ? copy_message(&listing->limits->base) : NULL;
        hydra_message_free(listing);
    }
    return show_reply(invocation, &hydra_v1_reservations_proto, limits, &status, print_limits);
}

const command reservation_limits_command = {
    .name = "reservation limits",
    .summary = "Show what users may reserve, or as an administrator change that",
    .usage = "[--percent N] [--longest TIME] [--ahead TIME] [--per-user N] [--json]",
    .example = "hydractl reservation limits --percent 25 --longest 8h",
    .flags = (const flag[]){{"percent", 0, "N", "of the cluster, for one user at once"},
                            {"longest", 0, "TIME", "how long one may last"},
                            {"ahead", 0, "TIME", "how far from now one may start"},
                            {"per-user", 0, "N", "how many one user may have"},
                            JSON_FLAG,
                            {0}},
    .run_with_manager = show_or_change_limits,
};
