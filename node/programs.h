/* Finding the other programs that the node runs. */
#ifndef HYDRA_NODE_PROGRAMS_H
#define HYDRA_NODE_PROGRAMS_H

/* Its path, for free(), or NULL. A relative directory on the PATH is passed over. */
char *program_on_path(const char *name);

#endif
