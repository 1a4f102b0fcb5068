/* The output of an MPI job's ranks as it comes, with each line labelled by its rank. */
#include "hydractl/jobs/rank_output.h"

#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/rank_set.h"
#include "hydractl/jobs/console.h"

typedef struct follower {
    rank_view view;
    Hydra__V1__WatchRanksRequest request;
    Hydra__V1__RankPlace places[GANG_MAX_RANKS];
    Hydra__V1__RankPlace *listed[GANG_MAX_RANKS];
    rank_set heard;
} follower;

/* A line that is cut short gets a newline, since another rank's may follow. */
static void write_labelled(int rank, ProtobufCBinaryData text, void (*write)(ProtobufCBinaryData)) {
    char *labelled = NULL;
    size_t size_bytes = 0;
    FILE *stream = must(open_memstream(&labelled, &size_bytes));
    for (size_t start = 0; start < text.len;) {
        const uint8_t *end = memchr(text.data + start, '\n', text.len - start);
        size_t length = end ? (size_t)(end - text.data) - start : text.len - start;
        fprintf(stream, "%d: ", rank);
        fwrite(text.data + start, 1, length, stream);
        fputc('\n', stream);
        start += length + 1;
    }
    fclose(stream);
    write((ProtobufCBinaryData){size_bytes, (uint8_t *)labelled});
    free(labelled);
}

static void write_lines(const follower *follower, int rank, ProtobufCBinaryData text,
                        void (*write)(ProtobufCBinaryData)) {
    if (follower->view.omits_labels) {
        write(text);
    } else {
        write_labelled(rank, text, write);
    }
}

static void show(follower *follower, const Hydra__V1__RankOutput *event) {
    int rank = event->place->rank;
    if (event->starts_again) {
        console_note("rank %d starts again, and its output so far does not count", rank);
    }
    write_lines(follower, rank, event->output, console_write_output);
    if (!follower->view.omits_errors) {
        write_lines(follower, rank, event->error_output, console_write_errors);
    }
    if (!rank_set_has(&follower->heard, rank)) {
        rank_set_add(&follower->heard, rank);
        follower->listed[follower->request.n_places++] = &follower->places[rank];
    }
    follower->places[rank] = *event->place;
}

bool rank_output_follow(job_session *session, rank_view view, hydra_status *status) {
    follower *follower = allocate(1, sizeof *follower);
    hydra__v1__watch_ranks_request__init(&follower->request);
    follower->view = view;
    follower->request.does_not_wait = view.does_not_wait;
    follower->request.job_id = session->id;
    follower->request.places = follower->listed;
    hydra_call_options options = {.canceller = session->stopper};
    int failures = 0;
    bool ok;
    do {
        hydra_v1_computation_watch_ranks_stream *stream = hydra_v1_computation_watch_ranks(
            session->channel, &follower->request, &options, status);
        for (const Hydra__V1__RankOutput *event;
             (event = hydra_v1_computation_watch_ranks_read(stream));) {
            job_session_heard(session, &failures);
            show(follower, event);
        }
        ok = hydra_v1_computation_watch_ranks_close(stream, status);
    } while (!ok && job_session_should_retry(session, status, &failures));
    free(follower);
    return ok;
}
