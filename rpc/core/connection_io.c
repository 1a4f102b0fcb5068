/* Moving bytes between a connection's socket and its session, through TLS if it has any. */
#include <errno.h>
#include <sys/socket.h>

#include "rpc/base/status.h"
#include "rpc/core/connection_private.h"
#include "rpc/transport/frame.h"

/* After this much a connection lets the loop see to the others, and to its own input. */
#define MOST_BYTES_PER_FLUSH (2 * 1024 * 1024)

/* The alert that says why is in the TLS output already, and the session has nothing to add. */
static void fail_tls(connection *connection, const hydra_status *status) {
    connection->tls_has_failed = true;
    hy_session_fail(&connection->session, status);
}

static void decrypt(connection *connection, slice received) {
    tls_link *tls = connection->tls;
    uint8_t *plain = connection->loop->scratch[1];
    hydra_status status;
    tls->input = received;
    hy_loop_lend_buffer(connection->loop, &tls->output);
    for (ssize_t last = 1; last > 0 && connection->session.state != SESSION_FAILED;) {
        size_t size_bytes = 0;
        while (size_bytes < LOOP_SCRATCH_BYTES &&
               (last = hy_tls_link_read(tls, plain + size_bytes, LOOP_SCRATCH_BYTES - size_bytes,
                                        &status)) > 0) {
            size_bytes += (size_t)last;
        }
        hy_session_receive(&connection->session, (slice){plain, size_bytes});
        if (last < 0) {
            fail_tls(connection, &status);
        }
    }
    tls->input = (slice){0};
    hy_loop_defer(connection->loop, &connection->flush); /* for the handshake's output */
}

/* A plaintext client would not understand a TLS alert, so it is told in its own protocol. */
static void refuse_plaintext(connection *connection, slice received) {
    static const hydra_status refusal = {HYDRA_UNAVAILABLE, "this server requires TLS"};
    hy_tls_link_destroy(connection->tls);
    connection->tls = NULL;
    connection->session.refusal = &refusal;
    hy_session_receive(&connection->session, received);
}

static void receive(connection *connection, slice received) {
    bool is_first = !connection->has_received;
    connection->has_received = true;
    if (!connection->tls) {
        hy_session_receive(&connection->session, received);
    } else if (is_first && !connection->session.is_dialer &&
               received.data[0] != TLS_HANDSHAKE_RECORD) {
        refuse_plaintext(connection, received);
    } else {
        decrypt(connection, received);
    }
}

static ssize_t read_socket(const connection *connection, uint8_t *scratch, const landing *place) {
    int fd = connection->socket.fd;
    if (!place->data) {
        return recv(fd, scratch,
                    hy_min(hy_session_read_size(&connection->session), LOOP_SCRATCH_BYTES), 0);
    }
    struct iovec parts[] = {{scratch, place->header_bytes}, {place->data, place->size_bytes}};
    return recvmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0);
}

bool hy_connection_read(connection *connection) {
    uint8_t *scratch = connection->loop->scratch[0];
    landing place = connection->tls ? (landing){0} : hy_session_landing(&connection->session);
    ssize_t size_bytes = read_socket(connection, scratch, &place);
    if (size_bytes < 0 && (errno == EAGAIN || errno == EINTR)) {
        return false;
    }
    if (size_bytes <= 0) {
        hy_connection_lose(connection, size_bytes ? hy_error_text(errno) : "the peer closed it");
        return false;
    }
    hy_connection_note_input(connection, (size_t)size_bytes);
    if (place.data) {
        hy_session_receive_landed(&connection->session, &place, scratch, (size_t)size_bytes);
    } else if (connection->state != CONNECTION_CLOSING) {
        receive(connection, (slice){scratch, (size_t)size_bytes});
    }
    return true;
}

size_t hy_connection_pending_bytes(const connection *connection) {
    const tls_link *tls = connection->tls;
    bool sends_session = !tls || (tls->is_established && !connection->tls_has_failed);
    return (tls ? tls->output.size : 0) + (sends_session ? connection->session.output.size : 0);
}

/* Only when the last batch has gone, so that the session knows how far behind the socket is. */
static void encrypt(connection *connection) {
    tls_link *tls = connection->tls;
    session *session = &connection->session;
    if (!tls->is_established || connection->tls_has_failed || tls->output.size > 0) {
        hy_session_fill(session);
        return;
    }
    hy_loop_lend_buffer(connection->loop, &tls->output);
    loan loan = hy_session_fill_lending(session);
    slice plain = {session->output.data, session->output.size};
    hydra_status status;
    bool is_encrypted = (plain.size == 0 || hy_tls_link_write(tls, plain, &status)) &&
                        (loan.bytes.size == 0 || hy_tls_link_write(tls, loan.bytes, &status));
    hy_session_end_loan(session, &loan, plain.size + loan.bytes.size);
    if (!is_encrypted) {
        fail_tls(connection, &status);
    } else if (plain.size == 0 && hy_session_is_over(session)) {
        hy_tls_link_close(tls);
    }
}

/* Sends `output` and then `lent`. Returns how much the socket took, or minus an error number. */
static ssize_t write_socket(int fd, const buffer *output, slice lent) {
    struct iovec parts[] = {{output->data, output->size}, {(void *)lent.data, lent.size}};
    ssize_t sent = 0;
    if (lent.size > 0) {
        sent = sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
    } else if (output->size > 0) {
        sent = send(fd, output->data, output->size, MSG_NOSIGNAL);
    }
    if (sent >= 0) {
        return sent;
    }
    return errno == EAGAIN || errno == EINTR ? 0 : -errno;
}

static ssize_t write_plain_batch(connection *connection) {
    session *session = &connection->session;
    loan loan = hy_session_fill_lending(session);
    ssize_t sent = write_socket(connection->socket.fd, &session->output, loan.bytes);
    hy_session_end_loan(session, &loan, sent > 0 ? (size_t)sent : 0);
    return sent;
}

static ssize_t write_encrypted_batch(connection *connection) {
    encrypt(connection);
    ssize_t sent = write_socket(connection->socket.fd, &connection->tls->output, (slice){0});
    hy_buffer_drop(&connection->tls->output, sent > 0 ? (size_t)sent : 0);
    return sent;
}

int hy_connection_write(connection *connection) {
    buffer *output = connection->tls ? &connection->tls->output : &connection->session.output;
    for (size_t total_bytes = 0;;) {
        if (total_bytes >= MOST_BYTES_PER_FLUSH) {
            hy_session_fill(&connection->session); /* so that the owner sees that more is due */
            break;
        }
        ssize_t sent =
            connection->tls ? write_encrypted_batch(connection) : write_plain_batch(connection);
        if (sent < 0) {
            return (int)-sent;
        }
        /* A batch that was not cut short for its size has left nothing behind. */
        if (output->size > 0 || sent < (connection->tls ? 1 : SMALLEST_LOAN_BYTES)) {
            break;
        }
        total_bytes += (size_t)sent;
    }
    hy_loop_reclaim_buffer(connection->loop, output);
    hy_loop_reclaim_buffer(connection->loop, &connection->session.output);
    return 0;
}
