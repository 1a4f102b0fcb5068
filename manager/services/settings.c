/* Computation.GetSettings and ChangeSettings. */
#include "cluster/program/memory.h"
#include "cluster/program/sandbox.h"
#include "manager/placing/dispatch.h"
#include "manager/retention.h"
#include "manager/services/jobs.h"

#define DEFAULT_LEASE_MS 10000
#define SHORTEST_LEASE_MS 100
#define LONGEST_LEASE_MS 1000000000LL
#define LONGEST_RETENTION_MS 10000000000000LL

typedef struct pending {
    manager *manager;
    hydra_call *call;
} pending;

static bool load_sandbox(manager *manager, hydra_status *status) {
    static const Hydra__V1__Sandbox nothing = HYDRA__V1__SANDBOX__INIT;
    Hydra__V1__Sandbox *sandbox = store_get_sandbox(manager->store, status);
    if (!sandbox && status->code != HYDRA_NOT_FOUND) {
        return false;
    }
    bool had_network = manager->sandbox && manager->sandbox->has_network;
    hydra_message_free(manager->sandbox);
    manager->sandbox = sandbox ? sandbox : copy_message(&nothing.base);
    if (manager->job_count > 0 && had_network != manager->sandbox->has_network) {
        dispatch_start_afresh(manager); /* it decides whether gangs may span nodes */
    }
    return true;
}

bool settings_load(manager *manager, hydra_status *status) {
    if (manager->lease_ms == 0) {
        manager->lease_ms = DEFAULT_LEASE_MS;
    }
    return load_sandbox(manager, status) &&
           store_get_setting(manager->store, "retention_ms", &manager->retention_ms, status) &&
           store_get_setting(manager->store, "lease_ms", &manager->lease_ms, status);
}

static void reply_with_settings(const manager *manager, hydra_call *call) {
    Hydra__V1__Settings settings = HYDRA__V1__SETTINGS__INIT;
    hydra__v1__settings__set_retention_ms(&settings, manager->retention_ms);
    hydra__v1__settings__set_lease_ms(&settings, manager->lease_ms);
    settings.sandbox = manager->sandbox;
    hydra_stub_reply(call, &settings.base);
}

void handle_get_settings(hydra_v1_computation_get_settings_call *call,
                         const Hydra__V1__GetSettingsRequest *request, void *state) {
    (void)request;
    reply_with_settings(state, call->base);
}

static void on_saved(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    pending *pending = context;
    hydra_status status = *written;
    if (written->code == HYDRA_OK && settings_load(pending->manager, &status)) {
        retention_check_soon(pending->manager);
        reply_with_settings(pending->manager, pending->call);
    } else {
        fail_call(pending->call, &status);
    }
    free(pending);
}

void handle_change_settings(hydra_v1_computation_change_settings_call *call,
                            const Hydra__V1__Settings *request, void *state) {
    manager *manager = state;
    hydra_status status;
    if (request->sandbox && !sandbox_check(request->sandbox, &status)) {
        fail_call(call->base, &status);
    } else if (request->retention_ms < 0 || request->retention_ms > LONGEST_RETENTION_MS) {
        hydra_call_fail(call->base, HYDRA_INVALID_ARGUMENT,
                        "the retention must be from 0 to 10^13 ms");
    } else if (hydra__v1__settings__has_lease_ms(request) &&
               (request->lease_ms < SHORTEST_LEASE_MS || request->lease_ms > LONGEST_LEASE_MS)) {
        hydra_call_fail(call->base, HYDRA_INVALID_ARGUMENT,
                        "the lease must be from 100 to 10^9 ms");
    } else {
        pending *pending = allocate(1, sizeof *pending);
        *pending = (struct pending){manager, call->base};
        store_save_settings(manager->store, request, on_saved, pending);
    }
}
