/* The filter of a sandbox's system calls. */
#ifndef HYDRA_NODE_SANDBOX_CALL_FILTER_H
#define HYDRA_NODE_SANDBOX_CALL_FILTER_H

/* Its BPF program, rewound. It is made once, and stays open. On failure it is -1, with `errno`. */
int call_filter_file(void);

#endif
