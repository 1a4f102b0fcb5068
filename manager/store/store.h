/*
 * The manager's state on disk: an SQLite database, with large output in files beside it.
 *
 * Use it from its loop's thread only. Reads answer at once, and see what is committed. Writes copy
 * their arguments and go, in order, to a thread that commits all that are waiting together.
 */
#ifndef HYDRA_MANAGER_STORE_H
#define HYDRA_MANAGER_STORE_H

#include <hydra/loop.h>
#include <hydra/nodeset.h>

#include "cluster/secret.h"
#include "hydra/v1/computation.pb-c.h"
#include "hydra/v1/credential.pb-c.h"
#include "hydra/v1/monitoring.pb-c.h"
#include "hydra/v1/placement.pb-c.h"

#define STORE_DATABASE_FILE "state.db"
#define STORE_HOOK_FILE "completion-hook" /* completions are kept only while it is there */
#define REQUEST_ID_MAX_BYTES 128

typedef struct store store;

/* Creates or migrates the database in `directory`. It refuses one from a newer Hydra. */
store *store_open(const char *directory, hydra_loop *loop, hydra_status *status);

/* Commits what is waiting and posts its callbacks. Later writes fail at once. Accepts NULL. */
void store_stop(store *store);
void store_destroy(store *store);

/*
 * Runs on the loop once a write is on disk, or has failed and changed nothing. A name or request id
 * that is taken is HYDRA_ALREADY_EXISTS. `id` is that of the credential or job that was added.
 */
typedef void store_callback(const hydra_status *status, int64_t id, void *context);

/* `done` runs when the writes that came before have been tried. */
void store_catch_up(store *store, store_callback *done, void *context);

/* The user who asked for a change, and the id that they chose for it, which may be empty. */
typedef struct request_key {
    int64_t caller;
    const char *id;
} request_key;

/* Reads fail with HYDRA_NOT_FOUND when there is no such thing, and else HYDRA_UNAVAILABLE. */

/* ---- Credentials and nodes ---- */

typedef struct credential {
    int64_t id;
    Hydra__V1__Credential__Kind kind;
    Hydra__V1__Role role; /* a person's is read from their user, as that is now */
    int64_t user;         /* 0 unless it is a person's */
    bool is_disabled;     /* that user is */
    char name[HYDRA_NODE_NAME_SIZE];
    digest proof; /* the hash of a token's secret, or of a certificate's public key */
    int64_t created_ms;
    bool revoked;
    int64_t job;        /* unless it is 0, it serves only the machine of this job's client */
    int64_t allocation; /* unless it is 0, it serves only this allocation's node */
    int64_t expires_ms; /* for a session */
    int64_t parent;     /* for a link's session: the credential whose revocation ends it too */
} credential;

/* A user's oldest end when there are more. */
#define MOST_SESSIONS_PER_USER 100

/* A person's belongs to the user of the same name, who is added if there is none. */
void store_add_credential(store *store, const credential *credential, request_key request,
                          store_callback *done, void *context);
void store_revoke_credentials(store *store, const int64_t *ids, size_t count, store_callback *done,
                              void *context);

/* Revokes those that serve jobs that have ended, and `active_job` unless that is 0. */
void store_revoke_fallbacks(store *store, int64_t active_job, store_callback *done, void *context);

bool store_get_credential(store *store, int64_t id, credential *credential, hydra_status *status);

/* These three pass over revoked credentials. */
bool store_next_credential(store *store, int64_t after_id, credential *credential,
                           hydra_status *status);
bool store_find_node_credential(store *store, const char *name, credential *credential,
                                hydra_status *status);
bool store_next_credential_of(store *store, int64_t user, int64_t after_id, credential *credential,
                              hydra_status *status);

/* A session that was ended has expired too. Ending any other credential does nothing. */
void store_end_session(store *store, int64_t id, store_callback *done, void *context);
bool store_next_expired_session(store *store, int64_t now_ms, int64_t after_id, credential *session,
                                hydra_status *status);
void store_forget_session(store *store, int64_t id);

/* What was last known of a node, to show while it is down. The copy is for hydra_message_free(). */
void store_save_nodes(store *store, const Hydra__V1__Node *nodes, size_t count,
                      store_callback *done, void *context);
Hydra__V1__Node *store_get_node(store *store, int64_t id, hydra_status *status);

/* ---- Execs ---- */

typedef struct detached_exec {
    int64_t id;
    int64_t created_ms;
    char *nodes;
    char *command;
} detached_exec;

/* Notes that an Exec is about to run, so that it never runs again. `detached` may be NULL. */
void store_add_exec(store *store, request_key request, const detached_exec *detached,
                    store_callback *done, void *context);

/* The newest whose id is at most `newest_id`. */
bool store_newest_detached(store *store, int64_t newest_id, detached_exec *exec,
                           hydra_status *status);
void detached_exec_free(detached_exec *exec);

/* ---- The rules for placement ---- */

/* With their classes' histories, for hydra_message_free(). */
Hydra__V1__Rules *store_get_rules(store *store, hydra_status *status);

/* It drops the history of `removed_class`, which may be empty. */
void store_save_rules(store *store, const Hydra__V1__Rules *rules, const char *removed_class,
                      store_callback *done, void *context);
void store_add_class_history(store *store, const char *name, bool has_succeeded);

/* ---- Settings and leases ---- */

/* One that was never set leaves `*value` as it is, and is no failure. */
bool store_get_setting(store *store, const char *name, int64_t *value, hydra_status *status);

/* For hydra_message_free(). HYDRA_NOT_FOUND if it was never set. */
Hydra__V1__Sandbox *store_get_sandbox(store *store, hydra_status *status);

void store_save_settings(store *store, const Hydra__V1__Settings *settings, store_callback *done,
                         void *context);

/* A node has a lease while it may hold attempts. Adding one is tried until it is done. */
void store_add_lease(store *store, int64_t node, store_callback *done, void *context);
void store_remove_lease(store *store, int64_t node);
bool store_next_lease(store *store, int64_t after_node, int64_t *node, hydra_status *status);

/* Whether writes that must not be lost are failing, as on a full disk; and if so why. */
bool store_is_failing(store *store, hydra_status *cause);

/* Whether an image or a job needs the owner's archive. */
bool store_archive_is_used(store *store, int64_t owner, const char *digest, bool *is_used,
                           hydra_status *status);

#endif
