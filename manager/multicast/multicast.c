/*
 * Gathering a multicast. The first node to join starts it, and every other that may want the
 * archive is then asked. So the transfer waits for just those who are coming, and for no set time.
 */
#include "manager/multicast/multicast.h"

#include <string.h>
#include <unistd.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/attempt.h"
#include "manager/images.h"
#include "manager/job.h"
#include "manager/multicast/transfer.h"
#include "manager/services/services.h"

#define SMALLEST_ARCHIVE_BYTES (1024 * 1024)

struct multicast {
    manager *manager;
    transfer_set transfers;
    LIST_HEAD(, archive_reader) readers;
    hydra_status last_failure; /* to start one; a repeat of it is not logged */
};

/* One archive, on the link to one node. */
typedef struct occasion {
    const multicast *multicast;
    const open_archive *archive;
    const node *node;
    struct ifaddrs *interfaces;
    peer_host peer;
    const char *link;
} occasion;

multicast *multicast_create(manager *manager, const manager_options *options) {
    multicast *multicast = allocate(1, sizeof *multicast);
    multicast->manager = manager;
    multicast->transfers = (transfer_set){
        .base = manager->loop.base,
        .limit.bytes_per_second = options->multicast_bytes_per_second,
        .patience_ms = options->multicast_patience_ms,
    };
    return multicast;
}

void multicast_end_all(multicast *multicast, const hydra_status *reason) {
    transfers_end_all(&multicast->transfers, reason);
}

void multicast_destroy(multicast *multicast) {
    if (multicast) {
        multicast_end_all(multicast, &(hydra_status){HYDRA_UNAVAILABLE, "the manager has stopped"});
        free(multicast);
    }
}

void multicast_note_reader(multicast *multicast, archive_reader *reader) {
    LIST_INSERT_HEAD(&multicast->readers, reader, link);
}

void multicast_forget_reader(archive_reader *reader) {
    LIST_REMOVE(reader, link);
}

/* ---- Who may want an archive ---- */

/* Whether multicast can take the archive to a node at `address`. Close the occasion either way. */
static bool occasion_open(occasion *occasion, const char *address) {
    const multicast *multicast = occasion->multicast;
    if (multicast->transfers.limit.bytes_per_second == 0 || multicast->manager->stopping ||
        occasion->archive->size_bytes < SMALLEST_ARCHIVE_BYTES ||
        !peer_host_parse(address, &occasion->peer) || getifaddrs(&occasion->interfaces) != 0) {
        return false;
    }
    occasion->link = link_to_peer(occasion->interfaces, &occasion->peer);
    return occasion->link != NULL;
}

static void occasion_close(occasion *occasion) {
    if (occasion->interfaces) {
        freeifaddrs(occasion->interfaces);
    }
}

static bool job_uses(const job *job, const open_archive *archive) {
    bool uses = !strcmp(job->record.unit, archive->digest.text);
    for (size_t i = 0; !uses && i < job->spec->n_inputs; i++) {
        uses = !strcmp(job->spec->inputs[i], archive->digest.text);
    }
    return (uses && job->record.owner == archive->owner) ||
           spec_has_image(job->spec, archive->owner, archive->digest.text);
}

static bool has_task_using(const node *node, const open_archive *archive) {
    const attempt *each = LIST_FIRST(&node->lease.attempts);
    while (each && (each->outcome || !job_uses(each->task->job, archive))) {
        each = LIST_NEXT(each, node_link);
    }
    return each != NULL;
}

/* A task's own inputs are not kept in memory, so those are known only by their readers. */
static bool is_reading(const occasion *occasion, const node *node) {
    const archive_reader *each;
    LIST_FOREACH(each, &occasion->multicast->readers, link) {
        if (each->node == node && archives_are_same(each->archive, occasion->archive)) {
            return true;
        }
    }
    return false;
}

static bool may_share(const occasion *occasion, const node *other) {
    peer_host peer;
    if (other == occasion->node || !other->channel ||
        !(has_task_using(other, occasion->archive) || is_reading(occasion, other)) ||
        !peer_host_parse(other->address, &peer)) {
        return false;
    }
    const char *link = link_to_peer(occasion->interfaces, &peer);
    return link && !strcmp(link, occasion->link);
}

bool multicast_may_help(const multicast *multicast, const node *node, const open_archive *archive) {
    const manager *manager = multicast->manager;
    occasion occasion = {.multicast = multicast, .archive = archive, .node = node};
    bool is_possible = occasion_open(&occasion, node->address);
    bool may_help = is_possible && transfers_find(&multicast->transfers, archive, occasion.link);
    for (size_t i = 0; is_possible && !may_help && i < manager->node_count; i++) {
        may_help = may_share(&occasion, manager->nodes[i]);
    }
    occasion_close(&occasion);
    return may_help;
}

/* ---- Asking them ---- */

typedef struct offer {
    transfer_set *transfers;
    uint64_t transfer_id; /* the transfer may be over before the answer comes */
    const node *node;
} offer;

static void on_answer(const Hydra__V1__OfferMulticastResponse *reply, const hydra_status *status,
                      void *context) {
    (void)status;
    offer *offer = context;
    if (!reply || !reply->will_join) {
        transfers_stop_expecting(offer->transfers, offer->transfer_id, offer->node);
    }
    free(offer);
}

static void make_offers(multicast *multicast, const occasion *occasion, transfer *transfer) {
    const manager *manager = multicast->manager;
    hydra_call_options options = {.timeout_ms = multicast->transfers.patience_ms};
    Hydra__V1__ArchiveName name = HYDRA__V1__ARCHIVE_NAME__INIT;
    name.owner = occasion->archive->owner;
    name.digest = (char *)occasion->archive->digest.text;
    for (size_t i = 0; i < manager->node_count; i++) {
        const node *node = manager->nodes[i];
        if (!may_share(occasion, node)) {
            continue;
        }
        offer *offer = allocate(1, sizeof *offer);
        *offer = (struct offer){&multicast->transfers, transfer_expect(transfer, node), node};
        if (!hydra_v1_node_storage_offer_multicast_async(node->channel, &name, &options, on_answer,
                                                         offer, NULL)) {
            on_answer(NULL, NULL, offer);
        }
    }
}

/* ---- JoinMulticast ---- */

static transfer *find_or_start(multicast *multicast, const occasion *occasion,
                               hydra_status *status) {
    transfer *transfer = transfers_find(&multicast->transfers, occasion->archive, occasion->link);
    if (transfer) {
        return transfer;
    }
    host_address group;
    if (link_choose_group(occasion->interfaces, occasion->link, &group, status)) {
        transfer = transfer_start(&multicast->transfers, occasion->archive, occasion->link, &group,
                                  status);
    }
    if (transfer) {
        make_offers(multicast, occasion, transfer);
    } else if (strcmp(status->message, multicast->last_failure.message)) {
        multicast->last_failure = *status;
        log_warning("sending to each node by itself: %s", status->message);
    }
    return transfer;
}

typedef struct joining {
    multicast *multicast;
    seat seat;
} joining;

static void take_seat(multicast *multicast, seat *seat, const Hydra__V1__ArchiveName *name) {
    hydra_call *call = seat->call->base;
    const node *node = nodes_find(multicast->manager, access_caller(call));
    open_archive archive;
    hydra_status status;
    if (!archives_open(node, name, &archive, &status)) {
        seat_leave(seat, &status);
        return;
    }
    occasion occasion = {.multicast = multicast, .archive = &archive, .node = node};
    hydra_status_set(&status, HYDRA_FAILED_PRECONDITION,
                     "the manager does not multicast this archive to this node");
    transfer *transfer = occasion_open(&occasion, hydra_call_peer(call)->address)
                             ? find_or_start(multicast, &occasion, &status)
                             : NULL;
    if (transfer) {
        transfer_admit(transfer, node, &occasion.peer.address, seat);
    } else {
        status.code = HYDRA_FAILED_PRECONDITION;
        seat_leave(seat, &status);
    }
    occasion_close(&occasion);
    close(archive.fd);
}

static void on_request(hydra_v1_storage_join_multicast_call *call,
                       const Hydra__V1__JoinMulticastRequest *request, void *context) {
    (void)call;
    joining *joining = context;
    if (joining->seat.recipient) {
        seat_report(&joining->seat, request);
    } else if (joining->seat.call) {
        take_seat(joining->multicast, &joining->seat, request->archive);
    }
}

static void on_end(hydra_v1_storage_join_multicast_call *call, void *context) {
    (void)call;
    seat_leave(&((joining *)context)->seat, &(hydra_status){0});
}

static void on_cancelled(hydra_v1_storage_join_multicast_call *call, const hydra_status *reason,
                         void *context) {
    (void)call;
    seat_leave(&((joining *)context)->seat, reason);
}

static void on_done(hydra_v1_storage_join_multicast_call *call, void *context) {
    (void)call;
    free(context);
}

void handle_join_multicast(hydra_v1_storage_join_multicast_call *call, void *state) {
    static const hydra_v1_storage_join_multicast_events events = {
        .message = on_request, .end = on_end, .cancelled = on_cancelled, .done = on_done};
    joining *joining = allocate(1, sizeof *joining);
    *joining = (struct joining){((manager *)state)->multicast, {.call = call}};
    hydra_v1_storage_join_multicast_listen(call, &events, joining);
}
