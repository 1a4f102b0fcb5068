/* What a run's client, its workers and the daemons between them agree on. */
#ifndef HYDRA_CLUSTER_SKELETON_COMMON_H
#define HYDRA_CLUSTER_SKELETON_COMMON_H

#include <hydra/message.h>
#include <hydra/metadata.h>

#define WORKER_SOCKET_VARIABLE "HYDRA_WORKER_SOCKET"

#define WORKER_JOB_KEY "hydra-job"
#define WORKER_TASK_KEY "hydra-task"
#define WORKER_NODE_KEY "hydra-node"

/* Ends the call of a worker whose batch another has answered. Its node then kills it. */
#define WORKER_OUTRUN HYDRA_ALREADY_EXISTS

/* A batch or an answer takes no more once it has BATCH_BYTES, so either fits in one message. */
#define ITEM_MAX_BYTES (15 * 1024 * 1024)
#define BATCH_BYTES (128 * 1024)
#define BATCH_MAX_ITEMS 4096

#define US_PER_MS 1000
#define US_PER_SECOND 1000000
#define NS_PER_US 1000

int64_t hy_monotonic_us(void);

/* The full name of a message type, or "" for plain bytes. */
const char *hy_type_name(const ProtobufCMessageDescriptor *type);

/*
 * Gives `use` the bytes as a message of `type`, or for NULL as a hydra_raw_message. It fails if
 * they cannot be decoded.
 */
bool hy_with_decoded(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData encoded,
                     void (*use)(const void *message, void *context), void *context,
                     hydra_status *status);

/* The positive number under `key`, or 0. */
int64_t hy_metadata_number(const hydra_metadata *metadata, const char *key);

#define SOCKET_TARGET_SIZE 128

/*
 * A socket's address holds only 107 bytes of path. This opens the directory of `file`, and writes a
 * short target that leads through it. Returns the descriptor, to keep open meanwhile, or -1.
 */
int hy_socket_target(const char *file, char target[SOCKET_TARGET_SIZE], hydra_status *status);

#endif
