/* Bringing a database up to the latest schema. */
#include <inttypes.h>
#include <stdio.h>

#include "manager/store/private.h"

static bool run_migrations(connection *connection, const char *const *scripts, int new_version,
                           hydra_status *status) {
    /* A pragma takes no bound parameter. */
    char set_version[sizeof "PRAGMA user_version = 2147483647"];
    snprintf(set_version, sizeof set_version, "PRAGMA user_version = %u", (unsigned)new_version);

    bool ok = connection_run(connection, "BEGIN IMMEDIATE", NULL, status);
    for (; ok && *scripts; scripts++) {
        ok = connection_run_script(connection, *scripts, status);
    }
    ok = ok && connection_run_script(connection, set_version, status) &&
         connection_run(connection, "COMMIT", NULL, status);
    if (!ok) {
        connection_run(connection, "ROLLBACK", NULL, NULL);
    }
    return ok;
}

bool schema_migrate(connection *connection, const char *const *migrations, hydra_status *status) {
    int latest = 0;
    while (migrations[latest]) {
        latest++;
    }
    int64_t version;
    if (!connection_read_integer(connection, "PRAGMA user_version", NULL, &version, status)) {
        return false;
    }
    if (version < 0 || version > latest) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "the database has schema version %" PRId64
                                ", and this hydra-manager "
                                "knows up to %d: run the newer Hydra that wrote it",
                                version, latest);
    }
    return version == latest || run_migrations(connection, migrations + version, latest, status);
}
