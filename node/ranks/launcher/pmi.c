/* The server's side of PMI-1. */
#include "node/ranks/launcher/pmi.h"

#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "node/ranks/launcher/pmi_pairs.h"
#include "node/ranks/launcher/pmi_request.h"

#define MAPPING_KEY "PMI_process_mapping"
#define SPACE_NAME "hydra"
#define MAX_SPACE_NAME_BYTES 256
#define SHOWN_WORD_SIZE 40

typedef struct client {
    int rank;
    bool has_begun; /* and has not finalized since */
    bool is_at_barrier;
    bool has_exited;
    bool is_aborted;
    char line[PMI_MAX_LINE_BYTES + 1];
    size_t line_bytes;
} client;

struct pmi {
    pmi_callbacks callbacks;
    size_t rank_count;
    client *clients;
    size_t count;
    size_t waiting_count;
    int64_t fence_count;
    pmi_pairs pairs;
    char *mapping; /* may be NULL */
};

static void reply(const pmi *pmi, const client *client, const char *line) {
    pmi->callbacks.reply(client->rank, line, pmi->callbacks.context);
}

/* It takes the line. */
static void reply_and_free(const pmi *pmi, const client *client, char *line) {
    reply(pmi, client, line);
    free(line);
}

static void abort_client(const pmi *pmi, client *client, int code, const char *reason) {
    if (!client->is_aborted) {
        client->is_aborted = true;
        pmi->callbacks.abort(client->rank, code, reason, pmi->callbacks.context);
    }
}

static void refuse(const pmi *pmi, client *client, const char *problem) {
    char *reason = format_text("made a PMI request that cannot be met: %s", problem);
    abort_client(pmi, client, 0, reason);
    free(reason);
}

/* ---- Barriers ---- */

static void release_all(pmi *pmi) {
    pmi->waiting_count = 0;
    for (client *each = pmi->clients; each < pmi->clients + pmi->count; each++) {
        each->is_at_barrier = false;
        reply(pmi, each, "cmd=barrier_out\n");
    }
}

static void abort_the_absent(pmi *pmi) {
    for (client *each = pmi->clients; each < pmi->clients + pmi->count; each++) {
        if (each->has_exited && pmi->waiting_count > 0) {
            abort_client(pmi, each, 0, "exited while other ranks wait for it in MPI_Init");
        }
    }
}

static void serve_barrier(pmi *pmi, client *client, const pmi_request *request) {
    (void)request;
    client->is_at_barrier = true;
    if (++pmi->waiting_count < pmi->count) {
        abort_the_absent(pmi);
    } else if (pmi->count == pmi->rank_count) {
        release_all(pmi);
    } else {
        Hydra__V1__FenceRequest fence = HYDRA__V1__FENCE_REQUEST__INIT;
        fence.number = ++pmi->fence_count;
        fence.pairs = pmi->pairs.own;
        fence.n_pairs = pmi->pairs.own_count;
        pmi->callbacks.fence(&fence, pmi->callbacks.context);
    }
}

void pmi_pass_fence(pmi *pmi, const Hydra__V1__FenceResponse *response) {
    if (pmi->waiting_count == pmi->count) {
        pmi_pairs_learn(&pmi->pairs, response);
        release_all(pmi);
    }
}

/* ---- The other requests ---- */

static void serve_init(pmi *pmi, client *client, const pmi_request *request) {
    const char *version = pmi_request_field(request, "pmi_version");
    if (!version || strcmp(version, "1") != 0) {
        refuse(pmi, client, "Hydra speaks only version 1 (build the program with MPICH's mpicc)");
        return;
    }
    client->has_begun = true;
    reply(pmi, client, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n");
}

static void serve_finalize(pmi *pmi, client *client, const pmi_request *request) {
    (void)request;
    client->has_begun = false;
    reply(pmi, client, "cmd=finalize_ack\n");
}

static void serve_maxes(pmi *pmi, client *client, const pmi_request *request) {
    (void)request;
    reply_and_free(pmi, client,
                   format_text("cmd=maxes kvsname_max=%d keylen_max=%d vallen_max=%d\n",
                               MAX_SPACE_NAME_BYTES, PMI_MAX_KEY_BYTES, PMI_MAX_VALUE_BYTES));
}

static void serve_universe(pmi *pmi, client *client, const pmi_request *request) {
    (void)request;
    reply_and_free(pmi, client, format_text("cmd=universe_size size=%zu\n", pmi->rank_count));
}

static void serve_put(pmi *pmi, client *client, const pmi_request *request) {
    const char *key = pmi_request_field(request, "key");
    const char *value = pmi_request_field(request, "value");
    hydra_status status = {.message = "put needs a key and a value"};
    if (key && value && pmi_pairs_put(&pmi->pairs, key, value, &status)) {
        reply(pmi, client, "cmd=put_result rc=0 msg=success\n");
    } else {
        refuse(pmi, client, status.message);
    }
}

static void serve_get(pmi *pmi, client *client, const pmi_request *request) {
    const char *key = pmi_request_field(request, "key");
    if (!key) {
        refuse(pmi, client, "get needs a key");
        return;
    }
    const Hydra__V1__Pair *pair = pmi_pairs_get(&pmi->pairs, key);
    bool is_mapping = pmi->mapping && !strcmp(key, MAPPING_KEY);
    if (!pair && !is_mapping) {
        reply(pmi, client, "cmd=get_result rc=-1 msg=key_not_found value=unknown\n");
        return;
    }
    ProtobufCBinaryData value = is_mapping ? text_as_bytes(pmi->mapping) : pair->value;
    reply_and_free(pmi, client,
                   format_text("cmd=get_result rc=0 msg=success value=%.*s\n", (int)value.len,
                               value.len > 0 ? (const char *)value.data : ""));
}

/* MPICH's own fatal errors come this way too. */
static void serve_abort(pmi *pmi, client *client, const pmi_request *request) {
    const char *text = pmi_request_field(request, "exitcode");
    int code = text ? (int)strtol(text, NULL, 10) : 1;
    char *reason = format_text("aborted with code %d, by MPI_Abort or an MPI error", code);
    abort_client(pmi, client, code, reason);
    free(reason);
}

static void serve_spawn(pmi *pmi, client *client, const pmi_request *request) {
    (void)request;
    abort_client(pmi, client, 0,
                 "called MPI_Comm_spawn, which Hydra does not support (ask for every rank with "
                 "--mpi)");
}

/* Each has a function, or else a reply that never changes. */
static const struct {
    const char *name;
    void (*serve)(pmi *pmi, client *client, const pmi_request *request);
    const char *reply;
} commands[] = {
    {"init", serve_init, NULL},
    {"finalize", serve_finalize, NULL},
    {"get_maxes", serve_maxes, NULL},
    {"get_universe_size", serve_universe, NULL},
    {"put", serve_put, NULL},
    {"get", serve_get, NULL},
    {"barrier_in", serve_barrier, NULL},
    {"abort", serve_abort, NULL},
    {"spawn", serve_spawn, NULL},
    {"get_appnum", NULL, "cmd=appnum appnum=0\n"},
    {"get_my_kvsname", NULL, "cmd=my_kvsname kvsname=" SPACE_NAME "\n"},
    {"publish_name", NULL, "cmd=publish_result rc=1 msg=Hydra_has_no_name_service\n"},
    {"unpublish_name", NULL, "cmd=unpublish_result rc=1 msg=Hydra_has_no_name_service\n"},
    {"lookup_name", NULL, "cmd=lookup_result rc=1 msg=Hydra_has_no_name_service\n"},
};

static void serve(pmi *pmi, client *client, const pmi_request *request) {
    const char *name = request->fields[0].value;
    size_t found = 0;
    while (found < COUNT_OF(commands) && strcmp(commands[found].name, name) != 0) {
        found++;
    }
    if (found == COUNT_OF(commands)) {
        char shown[SHOWN_WORD_SIZE];
        char *problem =
            format_text("there is no command \"%s\"", escape_text(name, shown, sizeof shown));
        refuse(pmi, client, problem);
        free(problem);
    } else if (client->is_at_barrier && commands[found].serve != serve_abort) {
        refuse(pmi, client, "it is at a barrier (does one rank run two MPI programs at once?)");
    } else if (commands[found].serve) {
        commands[found].serve(pmi, client, request);
    } else {
        reply(pmi, client, commands[found].reply);
    }
}

/* ---- The interface ---- */

static client *find_client(const pmi *pmi, int rank) {
    client *each = pmi->clients;
    while (each->rank != rank) {
        each++;
    }
    return each;
}

static void serve_line(pmi *pmi, client *client) {
    pmi_request request;
    hydra_status status;
    if (pmi_request_parse(&request, client->line, client->line_bytes, &status)) {
        serve(pmi, client, &request);
    } else {
        refuse(pmi, client, status.message);
    }
    client->line_bytes = 0;
}

void pmi_feed(pmi *pmi, int rank, const char *data, size_t size_bytes) {
    client *client = find_client(pmi, rank);
    for (size_t i = 0; i < size_bytes && !client->is_aborted; i++) {
        if (data[i] != '\n') {
            client->line[client->line_bytes++] = data[i];
        }
        if (data[i] == '\n' || client->line_bytes > PMI_MAX_LINE_BYTES) {
            serve_line(pmi, client);
        }
    }
}

void pmi_note_exit(pmi *pmi, int rank) {
    client *client = find_client(pmi, rank);
    client->has_exited = true;
    if (client->has_begun) {
        abort_client(pmi, client, 0, "exited without calling MPI_Finalize");
    }
    abort_the_absent(pmi);
}

pmi *pmi_create(const Hydra__V1__Gang *gang, const pmi_callbacks *callbacks) {
    pmi *pmi = allocate(1, sizeof *pmi);
    pmi->callbacks = *callbacks;
    pmi->rank_count = gang->n_node_of_rank;
    pmi->mapping = pmi_describe_mapping(gang);
    for (size_t i = 0; i < gang->n_node_of_rank; i++) {
        if (gang->node_of_rank[i] == gang->node_of_rank[gang->rank]) {
            pmi->clients = grow(pmi->clients, pmi->count, sizeof *pmi->clients);
            pmi->clients[pmi->count++] = (client){.rank = (int)i};
        }
    }
    return pmi;
}

void pmi_destroy(pmi *pmi) {
    if (pmi) {
        pmi_pairs_free(&pmi->pairs);
        free(pmi->mapping);
        free(pmi->clients);
        free(pmi);
    }
}
