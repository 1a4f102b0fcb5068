/* $HYDRA_HOME, and the small private files in it. */
#ifndef HYDRA_CLUSTER_FILES_H
#define HYDRA_CLUSTER_FILES_H

#include <hydra/status.h>
#include <linux/limits.h>

/* Names under $HYDRA_HOME that more than one program knows. */
#define MANAGER_DIRECTORY "manager"
#define ADMINISTRATOR_TOKEN_FILE MANAGER_DIRECTORY "/admin.token"
#define LOGIN_TOKEN_FILE "login.token"
#define NODES_DIRECTORY "nodes"

/* In a node's own directory there. The certificate marks one that has joined. */
#define NODE_KEY_FILE "key.pem"
#define NODE_CLUSTER_FILE "cluster"
#define NODE_CERTIFICATE_FILE "certificate.pem"
#define NODE_LISTEN_FILE "listen" /* its --listen address, if it last started with one */

/* With "manager" or "node" after it, the $HYDRA_HOME of a system service. */
#define SYSTEM_HOME_PREFIX "/var/lib/hydra-"
#define SYSTEM_TOKEN_FILE SYSTEM_HOME_PREFIX "manager/" ADMINISTRATOR_TOKEN_FILE

#define SMALL_FILE_MAX_BYTES (64 * 1024)

typedef struct path {
    char text[PATH_MAX];
} path;

bool hy_path_format(path *path, hydra_status *status, const char *format, ...) HYDRA_PRINTF(3, 4);

/* The absolute path of `name` under $HYDRA_HOME, or of the home itself for NULL. */
bool hy_home_path(path *path, const char *name, hydra_status *status);

/* $TMPDIR, or else /tmp. */
const char *hy_temporary_root(void);

/* Makes hydra-PURPOSE-XXXXXX in there, and gives its absolute path. */
bool hy_temporary_create(path *directory, const char *purpose, hydra_status *status);

/* One of Hydra's programs: beside this one, where Bazel builds it, or else a name for PATH. */
path hy_program_path(const char *name);

/* Reports `errno` as "cannot VERB NAME: CAUSE". A missing file is HYDRA_NOT_FOUND. */
bool hy_file_error(hydra_status *status, const char *verb, const char *name);

/* Makes a directory and any missing parents, for the owner alone. */
bool hy_directory_create(const char *name, hydra_status *status);

/* Waits until a file's or directory's contents are on disk. */
bool hy_file_sync(const char *name, hydra_status *status);

/* The text of a file of up to SMALL_FILE_MAX_BYTES, for free(), or NULL. */
char *hy_file_read(const char *name, hydra_status *status);

/* Replaces a file in one step, on disk when it returns, readable by the owner alone. */
bool hy_file_replace(const char *name, const char *text, hydra_status *status);

/* Carries on after short writes. On failure it sets `errno`. */
bool hy_write_all(int fd, const void *data, size_t size_bytes);

#endif
