/* Hashing passwords. The queue is the loop's, and only its first entry has a thread. */
#include "manager/people/passwords.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <string.h>
#include <sys/queue.h>

#include "cluster/program/memory.h"

/* A hash takes 32 MiB. */
#define COST_LOG2 15
#define BLOCK_SIZE 8
#define PASSES 3

/* For a hash from a later Hydra, or a damaged one. */
#define MOST_MEMORY_BYTES (512ULL << 20)
#define MOST_COST_LOG2 31

typedef struct hashing {
    STAILQ_ENTRY(hashing) link;
    password_hasher *hasher;
    char *password;
    password_hash hash;
    hydra_status status;
    hash_callback *done;
    void *context;
} hashing;

struct password_hasher {
    hydra_loop *loop;
    STAILQ_HEAD(, hashing) queue;
    int count;
    pthread_t thread;
    bool has_thread;
    bool is_stopped;
};

password_hasher *hasher_create(hydra_loop *loop) {
    password_hasher *hasher = allocate(1, sizeof *hasher);
    hasher->loop = loop;
    STAILQ_INIT(&hasher->queue);
    return hasher;
}

static void join(password_hasher *hasher) {
    if (hasher->has_thread) {
        pthread_join(hasher->thread, NULL);
        hasher->has_thread = false;
    }
}

void hasher_stop(password_hasher *hasher) {
    if (hasher) {
        hasher->is_stopped = true;
        join(hasher);
    }
}

void hasher_destroy(password_hasher *hasher) {
    free(hasher);
}

static void finish_first(password_hasher *hasher) {
    hashing *first = STAILQ_FIRST(&hasher->queue);
    STAILQ_REMOVE_HEAD(&hasher->queue, link);
    hasher->count--;
    hy_secret_free(first->password);
    first->done(first->status.code == HYDRA_OK ? &first->hash : NULL, &first->status,
                first->context);
    free(first);
}

static void start_next(password_hasher *hasher);

static void on_hashed(void *context) {
    password_hasher *hasher = context;
    join(hasher);
    finish_first(hasher);
    start_next(hasher);
}

static void *run_scrypt(void *context) {
    hashing *work = context;
    password_hash *hash = &work->hash;
    if (hash->cost_log2 > MOST_COST_LOG2 ||
        !EVP_PBE_scrypt(work->password, strlen(work->password), hash->salt, sizeof hash->salt,
                        UINT64_C(1) << hash->cost_log2, hash->block_size, hash->passes,
                        MOST_MEMORY_BYTES, hash->key, sizeof hash->key)) {
        hydra_status_set(&work->status, HYDRA_UNAVAILABLE,
                         "the manager cannot hash a password: is it short of memory?");
    }
    if (!hydra_loop_post(work->hasher->loop, on_hashed, work->hasher)) {
        out_of_memory();
    }
    return NULL;
}

static void start_next(password_hasher *hasher) {
    while (!hasher->has_thread && !STAILQ_EMPTY(&hasher->queue)) {
        hashing *first = STAILQ_FIRST(&hasher->queue);
        hasher->has_thread =
            !hasher->is_stopped && pthread_create(&hasher->thread, NULL, run_scrypt, first) == 0;
        if (!hasher->has_thread) {
            hydra_status_set(&first->status, HYDRA_UNAVAILABLE,
                             "the manager is stopping, or cannot start a thread");
            finish_first(hasher);
        }
    }
}

static bool check_room(const password_hasher *hasher, hydra_status *status) {
    if (hasher->is_stopped) {
        return hydra_status_set(status, HYDRA_UNAVAILABLE, "the manager is stopping");
    }
    return hasher->count < MOST_WAITING_PASSWORDS ||
           hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                            "%d passwords are waiting to be checked: try again in a moment",
                            MOST_WAITING_PASSWORDS);
}

void hasher_submit(password_hasher *hasher, const char *password, const password_hash *model,
                   hash_callback *done, void *context) {
    password_hash fresh = {.cost_log2 = COST_LOG2, .block_size = BLOCK_SIZE, .passes = PASSES};
    hydra_status status;
    if (!check_room(hasher, &status) || !hy_random(fresh.salt, sizeof fresh.salt, &status)) {
        done(NULL, &status, context);
        return;
    }
    hashing *work = allocate(1, sizeof *work);
    *work = (hashing){.hasher = hasher,
                      .password = copy_text(password),
                      .hash = model ? *model : fresh,
                      .done = done,
                      .context = context};
    STAILQ_INSERT_TAIL(&hasher->queue, work, link);
    hasher->count++;
    start_next(hasher);
}

bool password_check_new(const char *password, hydra_status *status) {
    size_t length = strlen(password);
    return (length >= PASSWORD_MIN_BYTES && length <= PASSWORD_MAX_BYTES) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "a password must have from %d to %d bytes", PASSWORD_MIN_BYTES,
                            PASSWORD_MAX_BYTES);
}

bool password_hash_equal(const password_hash *a, const password_hash *b) {
    return CRYPTO_memcmp(a, b, sizeof *a) == 0;
}
