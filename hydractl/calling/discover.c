/* `discover`: the Hydra servers that advertise themselves on the local network. */
#include <errno.h>
#include <hydra/discovery.h>
#include <string.h>
#include <time.h>

#include "hydractl/json_listing.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define DEFAULT_WAIT_MS 2000
#define ADDRESSES_SIZE 1024
#define MILLISECONDS_PER_SECOND 1000
#define NANOSECONDS_PER_MILLISECOND 1000000

/* The browser's latest word. Only its thread touches this until it is destroyed. */
typedef struct sightings {
    json_t *instances; /* NULL when out of memory */
    hydra_status status;
} sightings;

static json_t *instance_to_json(const hydra_instance *instance) {
    json_t *addresses = json_array();
    for (size_t i = 0; i < instance->address_count; i++) {
        addresses = listing_append(addresses, listing_string(instance->addresses[i]));
    }
    return json_pack("{so so so so sb}", "name", listing_string(instance->name), "id",
                     listing_string(instance->id), "host", listing_string(instance->host),
                     "addresses", addresses, "encrypted", instance->encrypted);
}

static void on_change(const hydra_instance *const *instances, size_t count,
                      const hydra_status *status, void *context) {
    sightings *seen = context;
    json_decref(seen->instances);
    seen->instances = json_array();
    seen->status = *status;
    for (size_t i = 0; i < count; i++) {
        seen->instances = listing_append(seen->instances, instance_to_json(instances[i]));
    }
}

static void wait_for(int64_t duration_ms) {
    struct timespec left = {
        .tv_sec = duration_ms / MILLISECONDS_PER_SECOND,
        .tv_nsec = duration_ms % MILLISECONDS_PER_SECOND * NANOSECONDS_PER_MILLISECOND,
    };
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

static const char *text_of(const json_t *instance, const char *key) {
    return json_string_value(json_object_get(instance, key));
}

/* With commas between, the addresses are one target. */
static void add_addresses(table *table, const json_t *addresses) {
    char joined[ADDRESSES_SIZE] = "";
    size_t size = 0;
    for (size_t i = 0; i < json_array_size(addresses); i++) {
        const char *address = json_string_value(json_array_get(addresses, i));
        if (size + sizeof "," + strlen(address) <= sizeof joined) {
            size += (size_t)sprintf(joined + size, "%s%s", size ? "," : "", address);
        }
    }
    table_add(table, "%s", joined);
}

static void print_table(const json_t *instances) {
    table table = table_with_headings((const char *[]){"NAME", "HOST", "TLS", "ADDRESSES", NULL});
    for (size_t i = 0; i < json_array_size(instances); i++) {
        const json_t *instance = json_array_get(instances, i);
        table_add(&table, "%s", text_of(instance, "name"));
        table_add(&table, "%s", text_of(instance, "host"));
        table_add(&table, "%s",
                  json_is_true(json_object_get(instance, "encrypted")) ? "yes" : "no");
        add_addresses(&table, json_object_get(instance, "addresses"));
    }
    table_print(&table);
}

static exit_status print_sightings(const sightings *seen, bool as_json) {
    if (seen->status.code != HYDRA_OK) {
        return report_status(&seen->status);
    }
    if (as_json || !seen->instances) {
        return listing_print(json_incref(seen->instances));
    }
    if (json_array_size(seen->instances) == 0) {
        report_note("found no server; one appears here when it sets .advertise");
    } else {
        print_table(seen->instances);
    }
    return EXIT_OK;
}

static exit_status run_discover(const invocation *invocation) {
    int64_t wait_ms = DEFAULT_WAIT_MS;
    if (!flag_seconds(invocation, "wait", &wait_ms)) {
        return EXIT_USAGE;
    }
    sightings seen = {.instances = json_array()};
    hydra_status status;
    hydra_browser *browser =
        hydra_browser_create(invocation->arguments[0], on_change, &seen, &status);
    exit_status result;
    if (browser) {
        wait_for(wait_ms);
        hydra_browser_destroy(browser);
        result = print_sightings(&seen, flag_given(invocation, "json"));
    } else {
        result = report_status(&status);
    }
    json_decref(seen.instances);
    return result;
}

static const flag discover_flags[] = {
    {"wait", 0, "SECONDS", "listen this long (2)"},
    JSON_FLAG,
    {0},
};

const command discover_command = {
    .name = "discover",
    .summary = "List the Hydra services on the local network",
    .usage = "[NAME]",
    .description =
        "It needs avahi-daemon. Reach a listed server as mdns:NAME, or by its addresses.",
    .example = "hydractl discover\n"
               "hydractl discover greeter --json",
    .flags = discover_flags,
    .max_arguments = 1,
    .run = run_discover,
};
