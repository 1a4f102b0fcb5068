/* A node that lasts only as long as the program that started it, and leaves nothing behind. */
#ifndef HYDRA_NODE_TEMPORARY_H
#define HYDRA_NODE_TEMPORARY_H

/*
 * Reads a token from standard input, makes a $HYDRA_HOME, and returns the token in a child process,
 * which logs nothing. The caller's own process never returns: once its input ends, it stops the
 * child and removes that directory.
 */
char *temporary_node_begin(void);

/*
 * The same for a batch job, whose input has already ended. The child logs as usual, and the caller
 * ends as the child does. `start_log`, which may be NULL, is left only if the child has failed.
 */
char *borrowed_node_begin(const char *start_log);

#endif
