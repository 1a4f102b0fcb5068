// The ranks' stacks, with those that agree merged into a tree.
import { element, fill } from "../../lib/dom.js";
import { checkbox, field } from "../../lib/forms.js";
import { badge, button, card, explain, muted, notice, row } from "../../lib/widgets.js";
import { describePlace, describeProblems, fileName, formatRanks, isStopped } from "./model.js";

/** @typedef {import("./model.js").Run} Run */
/**
 * @typedef {object} Branch
 * @property {{place?: import("./model.js").Place, library?: string}} frame
 * @property {number} [depth]
 * @property {string} ranks
 * @property {number} [frameNumber]
 */

const MOST_BRANCHES = 2000;

/**
 * @param {Run} run
 * @param {Branch} branch
 */
function branchRow(run, { frame: { place, library }, depth = 0, ranks, frameNumber = 0 }) {
    const onclick = () => run.view(parseInt(ranks), { number: frameNumber, place });
    const name = library
        ? muted(`${place?.function ?? "??"} in ${fileName(library)}`)
        : element("button", { type: "button", onclick }, describePlace(place) || "??");
    return element("li", { style: { "--depth": String(depth) } }, badge(ranks), name);
}

/** @param {Run} run */
export function stacksPanel(run) {
    const tree = element("div");
    const libraries = checkbox();

    /** @param {string} ranks */
    async function show(ranks) {
        try {
            /** @type {{branches?: Branch[], problems?: import("./model.js").Problem[]}} */
            const { branches = [], problems } = await run.ask("GetStacks", {
                ranks,
                showsLibraries: libraries.checked,
            });
            const rows = branches.slice(0, MOST_BRANCHES).map((each) => branchRow(run, each));
            const rest = branches.length - rows.length;
            fill(
                tree,
                element("ul", { class: "stack-tree" }, rows),
                rest > 0 && muted(`And ${rest} more frames: see "hydractl job stacks".`),
                describeProblems(problems).map((text) => element("p", { class: "muted" }, text)),
            );
        } catch (error) {
            fill(tree, notice(explain(error), "warning"));
        }
    }

    /** A rank that runs is not disturbed unless the user asks. */
    async function showStopped() {
        const stopped = formatRanks(run.ranks.filter(isStopped).map(({ rank }) => rank));
        if (stopped) {
            await show(stopped);
        } else {
            fill(tree, muted(run.hasEnded ? "The ranks have ended." : "No rank is stopped."));
        }
    }

    const sample = button("Look at all now", () => show(""), "small");
    run.whenChanged(() => `${run.stops} ${run.hasEnded}`, showStopped);
    run.addEventListener("change", () => (sample.disabled = run.hasEnded));
    libraries.addEventListener("change", () => (run.isDebugged ? showStopped() : show("")));
    return card({ title: "Stacks", actions: row(field("Libraries", libraries), sample) }, tree);
}
