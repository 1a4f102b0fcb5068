// The grid of ranks, and the buttons that drive them.
import { element, update } from "../../lib/dom.js";
import { input } from "../../lib/forms.js";
import { button, card, explain, muted, row, toast } from "../../lib/widgets.js";
import {
    STATE_NAMES,
    describeState,
    formatRanks,
    isMoving,
    isStopped,
    nameRanks,
    parseRanks,
} from "./model.js";

/** @typedef {import("./model.js").Run} Run */
/** @typedef {import("./model.js").Rank} Rank */

/** Long enough that a step is usually over when its call returns. */
const WAIT_MS = 300;
const MOST_SUMMARY_LINES = 8;

/** @type {[string, string, (rank: Rank) => boolean][]} */
const ACTIONS = [
    ["Run", "RUN", isStopped],
    ["Pause", "PAUSE", isMoving],
    ["Step", "STEP", isStopped],
    ["Next", "NEXT", isStopped],
    ["Finish", "FINISH", isStopped],
];

/** @param {string} state */
function styleOf(state) {
    return `rank ${state.toLowerCase().replace("_", "-")}`;
}

/**
 * @param {Run} run
 * @param {number} number
 */
function square(run, number) {
    /** @param {MouseEvent} event */
    function onclick({ ctrlKey, metaKey, shiftKey }) {
        const others = [...run.chosen].filter((each) => each !== number);
        if (!ctrlKey && !metaKey && !shiftKey) {
            run.choose([number]);
        } else if (!run.chosen.has(number)) {
            run.choose([...others, number]);
        } else if (others.length > 0) {
            run.choose(others);
        }
    }
    return element("button", { type: "button", "aria-label": `Rank ${number}`, onclick }, number);
}

/** Its squares are changed in place, so that the keyboard's focus stays. @param {Run} run */
function grid(run) {
    const made = element("div", { class: "rank-grid", role: "group", "aria-label": "The ranks" });
    run.addEventListener("change", () => {
        for (const rank of run.ranks) {
            const each = made.children[rank.rank] ?? made.appendChild(square(run, rank.rank));
            each.className = styleOf(rank.state);
            each.setAttribute(
                "title",
                [describeState(rank), rank.node].filter(Boolean).join(", on "),
            );
            each.ariaPressed = String(run.chosen.has(rank.rank));
        }
    });
    return made;
}

/** @param {Run} run */
function summarise(run) {
    const groups = [...Map.groupBy(run.ranks, describeState)];
    const lines = groups.slice(0, MOST_SUMMARY_LINES).map(([text, ranks]) => {
        const names = nameRanks(formatRanks(ranks.map(({ rank }) => rank)));
        const key = element("i", { class: styleOf(ranks[0].state) });
        return element("li", {}, key, `${names}: ${text}`);
    });
    const rest = groups.length - lines.length;
    return [...lines, rest > 0 && element("li", {}, muted(`And ${rest} more: point at a square.`))];
}

/** @param {Run} run */
function chooser(run) {
    const text = input({ "aria-label": "Chosen ranks", class: "code" });
    text.addEventListener("change", () => {
        try {
            run.choose(parseRanks(text.value, run.ranks.length));
        } catch (error) {
            toast(explain(error), "bad");
        }
    });
    let shown = "";
    run.addEventListener("change", () => {
        const chosen = formatRanks([...run.chosen]);
        if (chosen !== shown) {
            text.value = shown = chosen;
        }
    });
    return [text, button("All", () => run.choose([...run.ranks.keys()]))];
}

/** @param {Run} run */
function controls(run) {
    return ACTIONS.map(([label, action, suits]) => {
        const act = () =>
            run.change("Control", { ranks: run.chosenThat(suits), action, waitMs: WAIT_MS });
        const made = button(label, act, action === "RUN" ? "primary" : "");
        run.addEventListener("change", () => {
            made.hidden = !run.isDebugged;
            made.disabled = !run.chosenThat(suits);
        });
        return made;
    });
}

/** @param {Run} run */
export function ranksPanel(run) {
    const summary = element("ul", { class: "rank-summary" });
    run.addEventListener("change", () => update(summary, summarise(run)));
    const legend = Object.entries(STATE_NAMES).map(([state, name]) =>
        element("span", {}, element("i", { class: styleOf(state) }), name),
    );
    const made = card(
        { title: "Ranks", actions: row(controls(run), chooser(run)) },
        grid(run),
        summary,
        element("p", { class: "rank-legend muted" }, legend),
    );
    made.classList.add("ranks");
    return made;
}
