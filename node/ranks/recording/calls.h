/*
 * The MPI functions that are recorded. Each has a manner, and the positions of the arguments that
 * matter, which library/library.h explains. BOTH also stands for the form whose name ends in _c.
 */
#ifndef HYDRA_NODE_RANKS_RECORDING_CALLS_H
#define HYDRA_NODE_RANKS_RECORDING_CALLS_H

/* clang-format off */
#define SENDS .count = 2, .type = 3, .destination = 4, .communicator = 6
#define RECEIVES .receive_count = 2, .source = 4, .communicator = 6
#define SWAPS .count = 2, .type = 3, .destination = 4, .receive_count = 7, .source = 9, \
    .communicator = 11
#define REPLACES .count = 2, .type = 3, .destination = 4, .receive_count = 2, .source = 6, \
    .communicator = 8
#define PROBES .source = 1, .communicator = 3

/* The form that does not block has its request after the communicator. */
#define WITH_NONBLOCKING(FORM, name, nonblocking_name, position, ...) \
    FORM(name, COLLECTIVE, .communicator = (position), __VA_ARGS__) \
    FORM(nonblocking_name, COLLECTIVE, .communicator = (position), .request = (position) + 1, \
         __VA_ARGS__)

#define EACH_CALL(ONE, BOTH) \
    ONE(Init, INITIALIZING) \
    ONE(Init_thread, INITIALIZING) \
    ONE(Finalize, FINALIZING) \
    \
    BOTH(Send, POINT_TO_POINT, SENDS) \
    BOTH(Ssend, POINT_TO_POINT, SENDS) \
    BOTH(Rsend, POINT_TO_POINT, SENDS) \
    BOTH(Bsend, POINT_TO_POINT, SENDS, .is_buffered = true) \
    BOTH(Isend, POINT_TO_POINT, SENDS, .request = 7) \
    BOTH(Issend, POINT_TO_POINT, SENDS, .request = 7) \
    BOTH(Irsend, POINT_TO_POINT, SENDS, .request = 7) \
    BOTH(Ibsend, POINT_TO_POINT, SENDS, .request = 7, .is_buffered = true) \
    BOTH(Recv, POINT_TO_POINT, RECEIVES, .status = 7) \
    BOTH(Irecv, POINT_TO_POINT, RECEIVES, .request = 7) \
    BOTH(Sendrecv, POINT_TO_POINT, SWAPS, .status = 12) \
    BOTH(Isendrecv, POINT_TO_POINT, SWAPS, .request = 12) \
    BOTH(Sendrecv_replace, POINT_TO_POINT, REPLACES, .status = 9) \
    BOTH(Isendrecv_replace, POINT_TO_POINT, REPLACES, .request = 9) \
    ONE(Probe, POINT_TO_POINT, PROBES, .status = 4) \
    ONE(Iprobe, POINT_TO_POINT, PROBES, .flag = 4, .status = 5) \
    ONE(Mprobe, POINT_TO_POINT, PROBES, .status = 5, .takes_message = true) \
    ONE(Improbe, POINT_TO_POINT, PROBES, .flag = 4, .status = 6, .takes_message = true) \
    BOTH(Mrecv, TIMED) \
    BOTH(Imrecv, TIMED, .request = 5) \
    \
    BOTH(Send_init, PREPARING, SENDS, .request = 7) \
    BOTH(Ssend_init, PREPARING, SENDS, .request = 7) \
    BOTH(Rsend_init, PREPARING, SENDS, .request = 7) \
    BOTH(Bsend_init, PREPARING, SENDS, .request = 7, .is_buffered = true) \
    BOTH(Recv_init, PREPARING, RECEIVES, .request = 7) \
    ONE(Start, STARTING, .request = 1) \
    ONE(Startall, STARTING, .count = 1, .request = 2) \
    ONE(Cancel, CANCELLING, .request = 1) \
    ONE(Request_free, FREEING, .request = 1) \
    \
    ONE(Wait, COMPLETING, .requests = 1, .status = 2) \
    ONE(Test, COMPLETING, .requests = 1, .flag = 2, .status = 3) \
    ONE(Waitall, COMPLETING, .count = 1, .requests = 2, .status = 3) \
    ONE(Testall, COMPLETING, .count = 1, .requests = 2, .flag = 3, .status = 4) \
    ONE(Waitany, COMPLETING, .count = 1, .requests = 2, .indexes = 3, .status = 4) \
    ONE(Testany, COMPLETING, .count = 1, .requests = 2, .indexes = 3, .flag = 4, .status = 5) \
    ONE(Waitsome, COMPLETING, .count = 1, .requests = 2, .done_count = 3, .indexes = 4, \
        .status = 5) \
    ONE(Testsome, COMPLETING, .count = 1, .requests = 2, .flag = 3, .done_count = 3, .indexes = 4, \
        .status = 5) \
    \
    WITH_NONBLOCKING(ONE, Barrier, Ibarrier, 1, .count = 0) \
    WITH_NONBLOCKING(BOTH, Bcast, Ibcast, 5, .count = 2, .type = 3, .root = 4) \
    WITH_NONBLOCKING(BOTH, Reduce, Ireduce, 7, .count = 3, .type = 4, .root = 6) \
    WITH_NONBLOCKING(BOTH, Allreduce, Iallreduce, 6, .count = 3, .type = 4) \
    WITH_NONBLOCKING(BOTH, Scan, Iscan, 6, .count = 3, .type = 4) \
    WITH_NONBLOCKING(BOTH, Exscan, Iexscan, 6, .count = 3, .type = 4) \
    WITH_NONBLOCKING(BOTH, Gather, Igather, 8, .buffer = 1, .count = 2, .type = 3, .root = 7) \
    WITH_NONBLOCKING(BOTH, Gatherv, Igatherv, 9, .buffer = 1, .count = 2, .type = 3, .root = 8) \
    WITH_NONBLOCKING(BOTH, Scatter, Iscatter, 8, .buffer = 4, .count = 5, .type = 6, .root = 7) \
    WITH_NONBLOCKING(BOTH, Scatterv, Iscatterv, 9, .buffer = 5, .count = 6, .type = 7, .root = 8) \
    WITH_NONBLOCKING(BOTH, Allgather, Iallgather, 7, .count = 5, .type = 6, .spread = TO_EACH) \
    WITH_NONBLOCKING(BOTH, Allgatherv, Iallgatherv, 8, .count = 5, .type = 7, .spread = LISTED) \
    WITH_NONBLOCKING(BOTH, Alltoall, Ialltoall, 7, .count = 5, .type = 6, .spread = TO_EACH) \
    WITH_NONBLOCKING(BOTH, Alltoallv, Ialltoallv, 9, .count = 6, .type = 8, .spread = LISTED) \
    WITH_NONBLOCKING(BOTH, Alltoallw, Ialltoallw, 9, .count = 6, .type = 8, .spread = TYPED) \
    WITH_NONBLOCKING(BOTH, Reduce_scatter, Ireduce_scatter, 6, .count = 3, .type = 4, \
                     .spread = LISTED) \
    WITH_NONBLOCKING(BOTH, Reduce_scatter_block, Ireduce_scatter_block, 6, .count = 3, .type = 4, \
                     .spread = TO_EACH) \
    \
    ONE(Comm_dup, COLLECTIVE, .communicator = 1, .created = 2) \
    ONE(Comm_dup_with_info, COLLECTIVE, .communicator = 1, .created = 3) \
    ONE(Comm_create, COLLECTIVE, .communicator = 1, .created = 3) \
    ONE(Comm_split, COLLECTIVE, .communicator = 1, .created = 4) \
    ONE(Comm_split_type, COLLECTIVE, .communicator = 1, .created = 5) \
    ONE(Cart_create, COLLECTIVE, .communicator = 1, .created = 6) \
    ONE(Cart_sub, COLLECTIVE, .communicator = 1, .created = 3) \
    ONE(Graph_create, COLLECTIVE, .communicator = 1, .created = 6) \
    ONE(Dist_graph_create, COLLECTIVE, .communicator = 1, .created = 9) \
    ONE(Dist_graph_create_adjacent, COLLECTIVE, .communicator = 1, .created = 10) \
    ONE(Comm_set_name, NAMING, .communicator = 1, .buffer = 2) \
    \
    BOTH(Neighbor_allgather, TIMED) \
    BOTH(Neighbor_allgatherv, TIMED) \
    BOTH(Neighbor_alltoall, TIMED) \
    BOTH(Neighbor_alltoallv, TIMED) \
    BOTH(Neighbor_alltoallw, TIMED) \
    BOTH(Buffer_detach, TIMED) \
    ONE(Comm_create_group, TIMED) \
    ONE(Comm_free, TIMED) \
    ONE(Comm_disconnect, TIMED) \
    ONE(Intercomm_create, TIMED) \
    ONE(Intercomm_merge, TIMED) \
    ONE(Win_fence, TIMED) \
    ONE(Win_complete, TIMED) \
    ONE(Win_wait, TIMED)
/* clang-format on */

#define NUMBER_CALL(name, ...) CALL_##name,
typedef enum call_number {
    EACH_CALL(NUMBER_CALL, NUMBER_CALL) CALL_COUNT
} call_number;

#endif
