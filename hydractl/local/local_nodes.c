/* What nodes have left in a $HYDRA_HOME on this machine. */
#include "hydractl/local/local_nodes.h"

#include <dirent.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"

words local_nodes_list(const char *home) {
    char *parent = format_text("%s/" NODES_DIRECTORY, home);
    struct dirent **entries = NULL;
    int count = scandir(parent, &entries, NULL, alphasort);
    words joined = {0};
    for (int i = 0; i < count; i++) {
        char *directory = format_text("%s/%s", parent, entries[i]->d_name);
        if (entries[i]->d_name[0] != '.' && local_node_has(directory, NODE_CERTIFICATE_FILE)) {
            joined.items = grow(joined.items, joined.count, sizeof *joined.items);
            joined.items[joined.count++] = directory;
        } else {
            free(directory);
        }
        free(entries[i]);
    }
    free(entries);
    free(parent);
    return joined;
}

bool local_node_has(const char *directory, const char *name) {
    path file;
    return hy_path_format(&file, NULL, "%s/%s", directory, name) && access(file.text, F_OK) == 0;
}

char *local_node_read(const char *directory, const char *name, hydra_status *status) {
    path file;
    return hy_path_format(&file, status, "%s/%s", directory, name) ? hy_file_read(file.text, status)
                                                                   : NULL;
}

bool local_node_read_cluster(const char *directory, token *cluster, hydra_status *status) {
    path file;
    return hy_path_format(&file, status, "%s/" NODE_CLUSTER_FILE, directory) &&
           hy_token_read(cluster, file.text, status);
}
