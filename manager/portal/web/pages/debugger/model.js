// What the debugger's panels share: the ranks' states, and which of them the user has chosen.
import { call } from "../../lib/rpc.js";

/**
 * @typedef {{function?: string, file?: string, line?: number}} Place
 * @typedef {{ranks: string, reason: string}} Problem
 * @typedef {{location: Place, condition?: string, place?: Place, ranks: string, hitCount?: string}} Breakpoint
 * @typedef {"STARTING" | "RUNNING" | "WAITING" | "PAUSED" | "AT_BREAKPOINT" | "CRASHED" | "EXITED" |
 *     "FAILED" | "UNREACHABLE"} State
 * @typedef {{rank: number, state: State, detail?: string, place?: Place, stopCount?: string, node?: string}} Rank
 */

/** @type {Record<State, string>} */
export const STATE_NAMES = {
    STARTING: "starting",
    RUNNING: "running",
    WAITING: "waiting",
    PAUSED: "paused",
    AT_BREAKPOINT: "at a breakpoint",
    CRASHED: "crashed",
    EXITED: "finished",
    FAILED: "failed",
    UNREACHABLE: "unreachable",
};

/** @param {Rank} rank */
export function isStopped({ state }) {
    return ["PAUSED", "AT_BREAKPOINT", "CRASHED"].includes(state);
}

/** @param {Rank} rank */
export function isMoving({ state }) {
    return ["RUNNING", "WAITING"].includes(state);
}

export function fileName(path = "") {
    return path.slice(path.lastIndexOf("/") + 1);
}

/** Such as "main at ring.c:14". @param {Place} [place] */
export function describePlace(place) {
    const line = place?.file && `${fileName(place.file)}:${place.line ?? 0}`;
    return [place?.function, line].filter(Boolean).join(" at ");
}

/** @param {Rank} rank */
export function describeState({ state, detail, place }) {
    const where = describePlace(place);
    const why = detail && state !== "EXITED" ? ` (${detail})` : "";
    return `${STATE_NAMES[state] ?? "unknown"}${why}${where && ` in ${where}`}`;
}

/** Such as "0-3,7". @param {number[]} numbers */
export function formatRanks(numbers) {
    const set = new Set(numbers);
    return [...set]
        .sort((a, b) => a - b)
        .filter((rank) => !set.has(rank - 1) || !set.has(rank + 1))
        .map((rank, index) => `${set.has(rank - 1) ? "-" : index > 0 ? "," : ""}${rank}`)
        .join("");
}

/**
 * Throws if it is not a set of these ranks. No text means all.
 * @param {string} text
 * @param {number} count
 */
export function parseRanks(text, count) {
    const whole = ["", "all"].includes(text.trim()) ? `0-${count - 1}` : text;
    return whole.split(",").flatMap((part) => {
        const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(part.trim()) ?? [];
        if (!first || Number(first) > Number(last) || Number(last) >= count) {
            throw new Error(`"${text}" is not a set of ranks up to ${count - 1}, such as 0-2,5`);
        }
        return Array.from(
            { length: Number(last) - Number(first) + 1 },
            (_, i) => Number(first) + i,
        );
    });
}

/** Such as "Rank 2" or "Ranks 0-3". @param {string} ranks */
export function nameRanks(ranks) {
    return `${/[,-]/.test(ranks) ? "Ranks" : "Rank"} ${ranks}`;
}

/** @param {Problem[]} [problems] */
export function describeProblems(problems = []) {
    return problems.map(({ ranks, reason }) => `${nameRanks(ranks)}: ${reason}`);
}

/** It fires "change" when anything in it may have changed, and "show" with a place to be shown. */
export class Run extends EventTarget {
    /** @type {Rank[]} */
    ranks = [];
    /** @type {Breakpoint[]} */
    breakpoints = [];
    /** @type {Set<number>} The ranks that commands are for. */
    chosen = new Set();
    /** The rank whose variables are shown, and its frame if one was picked. */
    viewed = 0;
    /** @type {number | undefined} */
    frame;
    isDebugged = false;
    recordsMessages = false;
    hasEnded = false;
    notice = "";
    #askedCount = 0;
    #answeredCount = 0;

    /**
     * @param {string} jobId
     * @param {AbortSignal} signal
     */
    constructor(jobId, signal) {
        super();
        this.jobId = jobId;
        this.signal = signal;
    }

    /**
     * @param {string} method Of the Debugging service.
     * @param {object} request
     */
    ask(method, request = {}) {
        return call(`Debugging/${method}`, { jobId: this.jobId, ...request }, this.signal);
    }

    async look() {
        const number = ++this.#askedCount;
        const reply = await this.ask("GetRanks");
        if (number < this.#answeredCount) {
            return;
        }
        this.#answeredCount = number;
        const before = this.ranks;
        this.ranks = reply.ranks.map((/** @type {object} */ rank) => ({ rank: 0, ...rank }));
        this.breakpoints = reply.breakpoints ?? [];
        this.isDebugged = !!reply.isDebugged;
        this.recordsMessages = !!reply.recordsMessages;
        this.hasEnded = !!reply.hasEnded;
        this.notice = reply.notice ?? "";
        if (before.length === 0) {
            this.chosen = new Set(this.ranks.keys());
        }
        this.#follow(this.ranks.filter((rank) => this.#hasJustStopped(rank, before[rank.rank])));
        this.dispatchEvent(new Event("change"));
    }

    /**
     * @param {Rank} rank
     * @param {Rank} [before]
     */
    #hasJustStopped(rank, before) {
        return (
            isStopped(rank) && !(before && isStopped(before) && before.stopCount === rank.stopCount)
        );
    }

    /** Turns to a crash, or else to a rank that has stopped. @param {Rank[]} stopped */
    #follow(stopped) {
        const next =
            stopped.find(({ state }) => state === "CRASHED") ??
            stopped.find(({ rank }) => rank === this.viewed) ??
            (isStopped(this.ranks[this.viewed]) ? undefined : stopped[0]);
        if (next) {
            this.view(next.rank);
        }
    }

    /**
     * @param {number} rank
     * @param {{number: number, place?: Place}} [frame]
     */
    view(rank, frame) {
        this.viewed = rank;
        this.frame = frame?.number;
        this.show(frame ? frame.place : this.ranks[rank].place);
        this.dispatchEvent(new Event("change"));
    }

    /** @param {Place} [place] */
    show(place) {
        if (place?.file) {
            this.dispatchEvent(new CustomEvent("show", { detail: place }));
        }
    }

    /** @param {number[]} ranks At least one. */
    choose(ranks) {
        this.chosen = new Set(ranks);
        this.view(this.chosen.has(this.viewed) ? this.viewed : ranks[0]);
    }

    /**
     * Calls a method that changes ranks, and throws what it could not do.
     * @param {string} method
     * @param {object} request
     */
    async change(method, request) {
        const { problems } = await this.ask(method, request);
        await this.look();
        if (problems) {
            throw new Error(describeProblems(problems).join(". "));
        }
    }

    /** The chosen ranks that pass a test. @param {(rank: Rank) => boolean} test */
    chosenThat(test) {
        const ranks = this.ranks.filter((rank) => this.chosen.has(rank.rank) && test(rank));
        return formatRanks(ranks.map(({ rank }) => rank));
    }

    /** Text that changes whenever a rank stops or leaves a stop. */
    get stops() {
        return this.ranks.map((rank) => isStopped(rank) && rank.stopCount).join();
    }

    /**
     * Runs `work` whenever `key` has changed, one at a time.
     * @param {() => string} key
     * @param {() => Promise<void>} work It must not throw.
     */
    whenChanged(key, work) {
        /** @type {string | undefined} */
        let done;
        let isBusy = false;
        this.addEventListener("change", async () => {
            while (!isBusy && done !== key()) {
                isBusy = true;
                done = key();
                await work();
                isBusy = false;
            }
        });
    }
}
