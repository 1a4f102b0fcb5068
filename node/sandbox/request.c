/* A sandboxed process's directory, arguments and environment. */
#include "node/sandbox/request.h"

#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/skeleton/common.h"
#include "node/sandbox/memory_files.h"
#include "node/sandbox/places.h"

/* All that it gets of the node's environment. The last three decide which devices there are. */
static const char *const safe_variables[] = {
    "PATH=*",
    "LD_LIBRARY_PATH=*",
    "LANG=*",
    "LANGUAGE=*",
    "LC_*",
    "TZ=*",
    "HYDRA_NODE=*",
    (PREFIX_VARIABLE "=*"),
    "CUDA_DEVICE_ORDER=*",
    "OCL_ICD_VENDORS=*",
    "POCL_DEVICES=*",
};

/* And for ranks that have its network, how MPI is to use that. */
static const char *const network_variables[] = {"UCX_NET_DEVICES=*", "UCX_TLS=*"};

static void put_bytes(FILE *stream, ProtobufCBinaryData bytes) {
    if (bytes.len > 0) {
        fwrite(bytes.data, 1, bytes.len, stream);
    }
    fputc('\0', stream);
}

static void put_text(FILE *stream, const char *text) {
    put_bytes(stream, text_as_bytes(text));
}

/* The submitter's directory is entered from inside, where a link can lead to nothing hidden. */
static void put_directories(FILE *stream, const sandbox_plan *plan) {
    const Hydra__Node__Order *order = plan->order;
    const char *own = plan->is_build ? INNER_UNIT : INNER_TASK;
    char *wanted = copy_bytes(order->process->directory.data, order->process->directory.len);
    bool has_files = order->unit_directory.len > 0 || order->n_input_archives > 0;
    put_text(stream,
             !has_files && sandbox_holds(order->confinement->grants, wanted) ? wanted : own);
    put_text(stream, own);
    free(wanted);
}

static void put_inherited(FILE *stream, const char *const *patterns, size_t count) {
    for (char **pair = environ; *pair; pair++) {
        for (size_t i = 0; i < count; i++) {
            if (fnmatch(patterns[i], *pair, 0) == 0) {
                put_text(stream, *pair);
            }
        }
    }
}

static void put_environment(FILE *stream, const sandbox_plan *plan) {
    const Hydra__Node__Confinement *confinement = plan->order->confinement;
    put_inherited(stream, safe_variables, COUNT_OF(safe_variables));
    if (confinement->is_for_ranks && confinement->grants->has_network) {
        put_inherited(stream, network_variables, COUNT_OF(network_variables));
    }
    put_text(stream, "HOME=" INNER_TEMPORARY);
    if (confinement->worker_socket.len > 0) {
        put_text(stream, WORKER_SOCKET_VARIABLE "=" INNER_SOCKET);
    }
    if (plan->is_build) {
        put_text(stream, "HYDRA_UNIT=" INNER_UNIT);
        put_text(stream, "HYDRA_KEEP=" INNER_KEEP);
    }
    const Hydra__V1__Process *process = plan->order->process;
    for (size_t i = 0; i < process->n_environment; i++) {
        put_bytes(stream, process->environment[i]);
    }
}

int request_write(const sandbox_plan *plan, const account *account) {
    const Hydra__V1__Process *process = plan->order->process;
    init_request header = {*account, process->n_arguments};
    char *data = NULL;
    size_t size_bytes = 0;
    FILE *stream = must(open_memstream(&data, &size_bytes));
    fwrite(&header, sizeof header, 1, stream);
    put_directories(stream, plan);
    for (size_t i = 0; i < process->n_arguments; i++) {
        put_bytes(stream, process->arguments[i]);
    }
    put_environment(stream, plan);
    if (ferror(stream) || fclose(stream) != 0) {
        out_of_memory();
    }
    int file = memory_file_create(data, size_bytes);
    free(data);
    return file;
}
