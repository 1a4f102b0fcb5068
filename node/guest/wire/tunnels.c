/* Between sockets and frames. A socket that is full holds up the frames behind its own. */
#include "node/guest/wire/tunnels.h"

#include <errno.h>
#include <unistd.h>

static tunnel *find(tunnels *tunnels, uint32_t id) {
    for (size_t i = 0; i < MAX_TUNNELS; i++) {
        if (tunnels->all[i].id == id) {
            return &tunnels->all[i];
        }
    }
    return NULL;
}

static void drop(tunnel *tunnel) {
    close(tunnel->socket);
    *tunnel = (struct tunnel){0};
}

static void hang_up(tunnels *tunnels, tunnel *tunnel) {
    queue_add_frame(tunnels->outgoing, (frame){.kind = FRAME_TUNNEL_CLOSE, .number = tunnel->id});
    drop(tunnel);
}

bool tunnels_add(tunnels *tunnels, uint32_t id, int socket) {
    tunnel *vacant = find(tunnels, id) ? NULL : find(tunnels, 0);
    if (vacant) {
        *vacant = (tunnel){.id = id, .socket = socket};
    }
    return vacant != NULL;
}

bool tunnels_take(tunnels *tunnels, const frame *frame) {
    tunnel *tunnel = frame->number ? find(tunnels, frame->number) : NULL;
    if (!tunnel) {
        return true;
    }
    if (frame->kind == FRAME_TUNNEL_CLOSE) {
        drop(tunnel);
        return true;
    }
    ssize_t size = write(tunnel->socket, (const char *)frame->data + tunnel->delivered_bytes,
                         frame->size_bytes - tunnel->delivered_bytes);
    if (size < 0 && errno != EAGAIN) {
        hang_up(tunnels, tunnel);
        return true;
    }
    tunnel->delivered_bytes += size > 0 ? (size_t)size : 0;
    tunnel->is_full = tunnel->delivered_bytes < frame->size_bytes;
    if (!tunnel->is_full) {
        tunnel->delivered_bytes = 0;
    }
    return !tunnel->is_full;
}

void tunnels_watch(const tunnels *tunnels, struct pollfd sources[MAX_TUNNELS]) {
    for (size_t i = 0; i < MAX_TUNNELS; i++) {
        const tunnel *tunnel = &tunnels->all[i];
        int events =
            (queue_has_room(tunnels->outgoing) ? POLLIN : 0) | (tunnel->is_full ? POLLOUT : 0);
        sources[i] = (struct pollfd){.fd = tunnel->id && events ? tunnel->socket : -1,
                                     .events = (short)events};
    }
}

void tunnels_read(tunnels *tunnels, const struct pollfd sources[MAX_TUNNELS]) {
    for (size_t i = 0; i < MAX_TUNNELS; i++) {
        tunnel *tunnel = &tunnels->all[i];
        if (!tunnel->id || !sources[i].revents || !(sources[i].events & POLLIN)) {
            continue;
        }
        char piece[FRAME_PIECE_BYTES];
        ssize_t size = read(tunnel->socket, piece, sizeof piece);
        if (size > 0) {
            queue_add_frame(tunnels->outgoing,
                            (frame){FRAME_TUNNEL_DATA, tunnel->id, piece, (size_t)size});
        } else if (size == 0 || errno != EAGAIN) {
            hang_up(tunnels, tunnel);
        }
    }
}

void tunnels_close(tunnels *tunnels) {
    for (size_t i = 0; i < MAX_TUNNELS; i++) {
        if (tunnels->all[i].id) {
            hang_up(tunnels, &tunnels->all[i]);
        }
    }
}
