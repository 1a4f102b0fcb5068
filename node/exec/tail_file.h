/* A file that keeps the last TAIL_BYTES of all that is added to it. */
#ifndef HYDRA_NODE_EXEC_TAIL_FILE_H
#define HYDRA_NODE_EXEC_TAIL_FILE_H

#include <hydra/message.h>

#define TAIL_BYTES ((int64_t)1024 * 1024)

typedef struct tail_file {
    char *name;
    int64_t added_bytes; /* offsets count these, kept or not */
} tail_file;

/* Takes the name. The file is made by the first addition, and may be there from an earlier run. */
tail_file tail_file_open(char *name);
void tail_file_close(tail_file *file);

int64_t tail_file_first_kept(const tail_file *file);

/* At most TAIL_BYTES at once. */
bool tail_file_add(tail_file *file, ProtobufCBinaryData data, hydra_status *status);

/* The range must be one that is kept. */
bool tail_file_read(const tail_file *file, int64_t offset, ProtobufCBinaryData into,
                    hydra_status *status);

#endif
