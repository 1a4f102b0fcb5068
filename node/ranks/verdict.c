/* Each rank's outcome. */
#include "node/ranks/verdict.h"

#include <signal.h>
#include <stdio.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"

#define KIND(name) HYDRA__V1__OUTCOME__KIND__##name

bool rank_ending_take(rank_ending *ending, const Hydra__V1__Outcome *told) {
    switch (told ? told->kind : KIND(KIND_UNSPECIFIED)) {
    case KIND(EXITED):
    case KIND(SIGNALLED):
    case KIND(NOT_STARTED):
    case KIND(ABORTED):
    case KIND(ENDED_WITH_GANG):
        ending->outcome = (slot_outcome){.kind = told->kind,
                                         .code = told->code,
                                         .cpu_ms = told->cpu_ms,
                                         .peak_memory_bytes = told->peak_memory_bytes};
        escape_text(told->reason, ending->outcome.reason, sizeof ending->outcome.reason);
        return true;
    default:
        return false;
    }
}

bool rank_ending_is_success(const rank_ending *ending) {
    return ending->outcome.kind == KIND(EXITED) && ending->outcome.code == 0;
}

char *verdict_blame(int rank, const Hydra__V1__Outcome *outcome) {
    char *description = outcome_describe(outcome);
    char *reason = format_text("ended because rank %d failed: %s", rank, description);
    free(description);
    return reason;
}

static void overrule(rank_ending *rank, Hydra__V1__Outcome__Kind kind, int code,
                     const char *reason) {
    rank->outcome.kind = kind;
    rank->outcome.code = code;
    escape_text(reason, rank->outcome.reason, sizeof rank->outcome.reason);
}

static int find_unfinished(const crew_ending *ending) {
    for (size_t i = 0; i < ending->count; i++) {
        if (!rank_ending_is_success(&ending->ranks[i])) {
            return (int)i;
        }
    }
    return NO_CULPRIT;
}

/* A fault of the whole crew's is laid at one rank's door. */
static void accuse(crew_ending *ending, Hydra__V1__Outcome__Kind kind, int code,
                   const char *reason) {
    int position = ending->culprit != NO_CULPRIT ? ending->culprit : find_unfinished(ending);
    ending->culprit = position != NO_CULPRIT ? position : 0;
    overrule(&ending->ranks[ending->culprit], kind, code, reason);
}

/* The launcher ended with ranks unfinished, though none failed and nobody told it to. */
static void accuse_launcher(crew_ending *ending) {
    const slot_outcome *slot = ending->slot;
    if (slot->kind == KIND(SIGNALLED) || slot->code != 0) {
        Hydra__V1__Outcome outcome = slot_outcome_message(slot);
        char *description = outcome_describe(&outcome);
        char *reason = format_text("its launcher failed: %s", description);
        accuse(ending, KIND(UNKNOWN), 0, reason);
        free(reason);
        free(description);
    } else {
        accuse(ending, KIND(SIGNALLED), SIGTERM, "");
    }
}

static void find_culprit(crew_ending *ending) {
    const slot_outcome *slot = ending->slot;
    bool is_explained = ending->culprit != NO_CULPRIT || ending->end_reason;
    bool has_launcher_ended = slot->kind == KIND(EXITED) || slot->kind == KIND(SIGNALLED) ||
                              slot->kind == KIND(OUTPUT_MISSING);
    if (slot->kind == KIND(OUT_OF_MEMORY) && ending->count > 1) {
        char *reason = format_text("the %zu ranks on its node share a limit, and the group %s",
                                   ending->count, slot->reason);
        accuse(ending, slot->kind, 0, reason);
        free(reason);
    } else if (slot->kind == KIND(OUT_OF_MEMORY) || (!is_explained && !has_launcher_ended)) {
        accuse(ending, slot->kind, 0, slot->reason);
    } else if (!is_explained && find_unfinished(ending) != NO_CULPRIT) {
        accuse_launcher(ending);
    } else if (!is_explained && slot->kind != KIND(EXITED)) {
        bool is_missing = slot->kind == KIND(OUTPUT_MISSING);
        accuse(ending, slot->kind, is_missing ? 0 : slot->code, slot->reason);
    }
}

static void end_the_rest(crew_ending *ending) {
    char *blame = NULL;
    bool is_late = false;
    if (ending->culprit != NO_CULPRIT) {
        const rank_ending *culprit = &ending->ranks[ending->culprit];
        Hydra__V1__Outcome outcome = slot_outcome_message(&culprit->outcome);
        blame = verdict_blame(culprit->rank, &outcome);
        is_late = outcome.kind == KIND(TIMED_OUT);
    }
    for (size_t i = 0; i < ending->count; i++) {
        rank_ending *rank = &ending->ranks[i];
        if ((int)i == ending->culprit || rank_ending_is_success(rank)) {
            continue;
        }
        if (is_late) {
            overrule(rank, KIND(TIMED_OUT), 0, "");
        } else {
            overrule(rank, KIND(ENDED_WITH_GANG), 0, blame ? blame : ending->end_reason);
        }
    }
    free(blame);
}

static int64_t clamp(int64_t value, int64_t most) {
    return value < 0 ? 0 : value < most ? value : most;
}

/* The lowest rank pays for what is nobody's: the launcher, gdb, and orphans. */
static void share_out_use(crew_ending *ending) {
    const slot_outcome *slot = ending->slot;
    int64_t left_ms = slot->cpu_ms;
    for (size_t i = 0; i < ending->count; i++) {
        slot_outcome *outcome = &ending->ranks[i].outcome;
        outcome->wall_ms = slot->wall_ms;
        outcome->has_had_sigterm = slot->has_had_sigterm;
        outcome->cpu_ms = clamp(outcome->cpu_ms, left_ms);
        left_ms -= outcome->cpu_ms;
        outcome->peak_memory_bytes =
            outcome->kind == KIND(OUT_OF_MEMORY)
                ? slot->peak_memory_bytes
                : clamp(outcome->peak_memory_bytes, slot->peak_memory_bytes);
    }
    ending->ranks[0].outcome.cpu_ms += left_ms;
}

void verdict_reach(crew_ending *ending) {
    find_culprit(ending);
    end_the_rest(ending);
    share_out_use(ending);
}
