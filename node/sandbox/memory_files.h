/* Files in memory that a sandbox is started with. One that fails is -1, with `errno` set. */
#ifndef HYDRA_NODE_SANDBOX_MEMORY_FILES_H
#define HYDRA_NODE_SANDBOX_MEMORY_FILES_H

#include <hydra/message.h>

/* It is the caller's. Its position is at its end. */
int memory_file_create(const void *data, size_t size_bytes);

/* The same, but it may be run, and it is sealed so that those who run it cannot change it. */
int program_file_create(const void *program, size_t size_bytes);

int message_file_create(const ProtobufCMessage *message);

/* The message, for hydra_message_free(), or NULL. */
void *message_file_read(int file, const ProtobufCMessageDescriptor *type, hydra_status *status);

/* init.c's program. It is made once, and stays open. */
int init_program_file(void);

#endif
