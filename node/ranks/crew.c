/* A crew's life: gathering its ranks, hearing from its launcher, and ending. */
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "node/ranks/crew_private.h"

/* For a launcher to end its ranks, before its supervisor does and their files are lost. */
#define PATIENCE_MS 10000

/* Ended gangs with no attempt here, in case an assignment for one is still on its way. */
#define MOST_REMEMBERED 32

/* ---- The node's crews ---- */

crew *crews_find(const node *node, uint64_t gang_id) {
    crew *each = LIST_FIRST(&node->crews);
    while (each && each->gang_id != gang_id) {
        each = LIST_NEXT(each, link);
    }
    return each;
}

static crew *find_or_create(node *node, uint64_t gang_id) {
    crew *crew = crews_find(node, gang_id);
    if (!crew) {
        crew = allocate(1, sizeof *crew);
        *crew = (struct crew){.node = node, .gang_id = gang_id, .culprit = NO_CULPRIT};
        LIST_INSERT_HEAD(&node->crews, crew, link);
    }
    return crew;
}

static void hang_up(crew *crew) {
    line_destroy(crew->line);
    crew->line = NULL;
    event_destroy(crew->patience);
    crew->patience = NULL;
}

static void destroy(crew *crew) {
    questions_drop(crew);
    fence_drop(crew);
    hang_up(crew);
    LIST_REMOVE(crew, link);
    free(crew->members);
    free(crew->endings);
    free(crew->end_reason);
    free(crew);
}

static bool is_deserted(const crew *crew) {
    for (size_t i = 0; i < crew->count; i++) {
        if (crew->members[i].attempt) {
            return false;
        }
    }
    return crew->is_over;
}

/* One that has run has had all its ranks, so no more will come. */
static void forget_deserted(node *node) {
    size_t remembered_count = 0;
    for (crew *each = LIST_FIRST(&node->crews), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (is_deserted(each) && (each->is_launched || ++remembered_count > MOST_REMEMBERED)) {
            destroy(each);
        }
    }
}

int crew_position_of(const crew *crew, int rank) {
    for (size_t i = 0; i < crew->count; i++) {
        if (crew->endings[i].rank == rank) {
            return (int)i;
        }
    }
    return -1;
}

void crews_on_attach(node *node) {
    crew *each;
    LIST_FOREACH(each, &node->crews, link) {
        fence_repeat(each);
    }
}

void crews_stop(node *node) {
    for (crew *each = LIST_FIRST(&node->crews), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        for (size_t i = 0; i < each->count; i++) {
            if (each->members[i].attempt) {
                each->members[i].attempt->crew = NULL;
                each->members[i].attempt->slot = NULL;
            }
        }
        if (each->slot) {
            slot_abandon(each->slot);
        }
        destroy(each);
    }
}

/* ---- Ending ---- */

static void end_with_gang(const crew *crew, attempt *attempt) {
    if (attempt && !attempt->outcome) {
        Hydra__V1__Outcome outcome =
            outcome_with_reason(HYDRA__V1__OUTCOME__KIND__ENDED_WITH_GANG, crew->end_reason);
        attempt_conclude(attempt, &outcome);
    }
}

/* Only once, since a supervisor that is ending a tree does not read, and its socket could fill. */
static void stop_slot(crew *crew) {
    if (!crew->is_stopped) {
        crew->is_stopped = true;
        slot_stop(crew->slot);
    }
}

static void on_patience_lost(evutil_socket_t fd, short events, void *crew) {
    (void)fd, (void)events;
    stop_slot(crew);
}

static void end(crew *crew, const char *reason) {
    if (crew->end_reason) {
        return;
    }
    char safe[HYDRA_STATUS_MESSAGE_SIZE];
    crew->end_reason = copy_text(escape_text(reason, safe, sizeof safe));
    if (crew->slot) {
        Hydra__Node__ToLauncher message = HYDRA__NODE__TO_LAUNCHER__INIT;
        message.ends = true;
        line_send(crew->line, &message.base);
        crew->patience = must(evtimer_new(crew->node->loop.base, on_patience_lost, crew));
        timer_start(crew->patience, PATIENCE_MS);
        return;
    }
    crew->is_over = true;
    for (size_t i = 0; i < crew->count; i++) {
        end_with_gang(crew, crew->members[i].attempt);
    }
    questions_review(crew);
}

void crews_end(node *node, uint64_t gang_id, const char *reason) {
    end(find_or_create(node, gang_id), reason[0] ? reason : "ended with the other ranks");
    forget_deserted(node);
}

void crew_abort(crew *crew, const char *reason) {
    for (size_t i = 0; !crew->end_reason && crew->culprit == NO_CULPRIT && i < crew->count; i++) {
        if (!rank_ending_is_success(&crew->endings[i])) {
            Hydra__V1__Outcome outcome =
                outcome_with_reason(HYDRA__V1__OUTCOME__KIND__ABORTED, reason);
            rank_ending_take(&crew->endings[i], &outcome);
            crew->culprit = (int)i;
        }
    }
    end(crew, reason);
}

static int position_of_attempt(const attempt *attempt) {
    int position = 0;
    while (attempt->crew->members[position].attempt != attempt) {
        position++;
    }
    return position;
}

void crew_note_outcome(attempt *attempt) {
    crew *crew = attempt->crew;
    char *blame = verdict_blame(crew->endings[position_of_attempt(attempt)].rank, attempt->outcome);
    end(crew, blame);
    free(blame);
}

void crew_leave(attempt *attempt) {
    crew *crew = attempt->crew;
    int position = position_of_attempt(attempt);
    crew->members[position].attempt = NULL;
    attempt->crew = NULL;
    attempt->slot = NULL;
    if (crew->slot) {
        crew->members[position].claim = attempt->claim;
        attempt->claim = NULL;
        stop_slot(crew);
    }
    char *reason = format_text("ended because rank %d was stopped", crew->endings[position].rank);
    end(crew, reason);
    free(reason);
    forget_deserted(crew->node);
}

static void conclude_member(crew *crew, size_t position) {
    crew_member *member = &crew->members[position];
    if (member->attempt && !member->attempt->outcome) {
        attempt_note_end(member->attempt, &crew->endings[position].outcome);
    }
    claim_release(member->claim);
    member->claim = NULL;
}

/* The culprit goes first, so that the manager hears of the cause before its effects. */
static void conclude(crew *crew, const slot_outcome *outcome) {
    crew_ending ending = {outcome, crew->endings, crew->count, crew->culprit, crew->end_reason};
    verdict_reach(&ending);
    crew->is_over = true;
    if (!crew->end_reason) {
        crew->end_reason = copy_text("its gang has ended");
    }
    if (ending.culprit != NO_CULPRIT) {
        conclude_member(crew, (size_t)ending.culprit);
    }
    for (size_t i = 0; i < crew->count; i++) {
        conclude_member(crew, i);
    }
    questions_review(crew);
}

void crew_on_slot_ended(const slot_outcome *outcome, void *context) {
    crew *crew = context;
    line_drain(crew->line);
    crew->slot = NULL;
    hang_up(crew);
    conclude(crew, outcome);
    forget_deserted(crew->node);
}

/* ---- The launcher ---- */

static void keep_traffic(attempt *attempt, const Hydra__Node__RankEnding *told) {
    if (!attempt || told->traffic.len == 0 || told->traffic.len > LINE_MAX_TRAFFIC_BYTES) {
        return;
    }
    hydra_message_free(attempt->traffic);
    attempt->traffic = hydra_message_decode(&hydra__v1__rank_traffic__descriptor,
                                            told->traffic.data, told->traffic.len, NULL);
    if (attempt->traffic) {
        attempt->traffic->rank = told->rank;
    }
}

static void hear_ending(crew *crew, const Hydra__Node__RankEnding *told) {
    int position = crew_position_of(crew, told->rank);
    rank_ending ending = {.rank = told->rank};
    if (position < 0 || !rank_ending_take(&ending, told->outcome)) {
        crew_on_closed(true, crew);
        return;
    }
    keep_traffic(crew->members[position].attempt, told);
    if (position == crew->culprit) {
        crew->endings[position].outcome.cpu_ms = ending.outcome.cpu_ms;
        crew->endings[position].outcome.peak_memory_bytes = ending.outcome.peak_memory_bytes;
        return;
    }
    crew->endings[position] = ending;
    if (crew->culprit == NO_CULPRIT && !rank_ending_is_success(&ending) &&
        ending.outcome.kind != HYDRA__V1__OUTCOME__KIND__ENDED_WITH_GANG) {
        crew->culprit = position;
    }
}

void crew_on_heard(const void *heard, void *context) {
    crew *crew = context;
    const Hydra__Node__FromLauncher *message = heard;
    if (message->ending) {
        hear_ending(crew, message->ending);
    } else if (message->answer) {
        questions_hear_answer(crew, message->answer);
    } else if (message->fence) {
        fence_begin(crew, message->fence);
    } else if (message->is_ready && !crew->is_launched) {
        crew->is_launched = true;
        questions_review(crew);
    }
}

/* A launcher that has merely gone is its supervisor's to tell of. */
void crew_on_closed(bool is_garbled, void *crew) {
    if (is_garbled) {
        crew_abort(crew, "its launcher said something that makes no sense");
    }
}

/* ---- Gathering ---- */

static size_t count_neighbours(const Hydra__V1__Gang *gang) {
    size_t count = 0;
    for (size_t i = 0; i < gang->n_node_of_rank; i++) {
        count += gang->node_of_rank[i] == gang->node_of_rank[gang->rank];
    }
    return count;
}

static bool check_gang(const attempt *attempt, const Hydra__V1__Gang *gang, hydra_status *status) {
    if (attempt->key->gang_id == 0 || gang->n_node_of_rank > GANG_MAX_RANKS || gang->rank < 0 ||
        (size_t)gang->rank >= gang->n_node_of_rank) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a rank needs a gang's id, and a place among at most %d ranks",
                                GANG_MAX_RANKS);
    }
    return count_neighbours(gang) <= GANG_MAX_RANKS_PER_NODE ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "a node runs at most %d ranks of one program", GANG_MAX_RANKS_PER_NODE);
}

static void make_places(crew *crew, const Hydra__V1__Gang *gang) {
    size_t count = count_neighbours(gang);
    crew->members = allocate(count, sizeof *crew->members);
    crew->endings = allocate(count, sizeof *crew->endings);
    for (size_t i = 0; i < gang->n_node_of_rank; i++) {
        if (gang->node_of_rank[i] == gang->node_of_rank[gang->rank]) {
            crew->endings[crew->count++].rank = (int)i;
        }
    }
}

bool crew_join(attempt *attempt, const Hydra__V1__Gang *gang, hydra_status *status) {
    if (!check_gang(attempt, gang, status)) {
        return false;
    }
    crew *crew = find_or_create(attempt->node, attempt->key->gang_id);
    if (crew->end_reason) {
        end_with_gang(crew, attempt);
        return true;
    }
    if (crew->count == 0) {
        crew->job = attempt->key->job;
        make_places(crew, gang);
    }
    int position = crew_position_of(crew, gang->rank);
    if (position < 0 || crew->members[position].attempt) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "rank %d has no free place among its gang's on this node",
                                gang->rank);
    }
    crew->members[position].attempt = attempt;
    attempt->crew = crew;
    return true;
}

void crew_note_ready(attempt *attempt) {
    crew *crew = attempt->crew;
    crew->members[position_of_attempt(attempt)].is_ready = true;
    for (size_t i = 0; i < crew->count; i++) {
        if (!crew->members[i].is_ready || crew->end_reason) {
            return;
        }
    }
    hydra_status status;
    if (!crew_start(crew, &status)) {
        slot_outcome fault = {.kind = HYDRA__V1__OUTCOME__KIND__NODE_FAULT};
        escape_text(status.message, fault.reason, sizeof fault.reason);
        conclude(crew, &fault);
    }
}
