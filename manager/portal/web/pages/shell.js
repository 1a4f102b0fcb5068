// The parallel shell: one command on many nodes at once.
import { encodeText } from "../lib/bytes.js";
import { element, fill } from "../lib/dom.js";
import { formatCount, formatDuration, parseDuration } from "../lib/format.js";
import { field, form, input } from "../lib/forms.js";
import { OutputView } from "../lib/output.js";
import { hasCode, newRequestId, stream } from "../lib/rpc.js";
import { badge, button, card, empty, heading, muted, row, stack } from "../lib/widgets.js";
import { hasSucceeded, outcomeBadge } from "./parts/jobs.js";

/** @typedef {import("./parts/jobs.js").Outcome} Outcome */
/** @typedef {{output?: string, errorOutput?: string, outcome?: Outcome}} Progress */

const KEPT_RUNS = 10;

/** One node's part in a command. */
class NodeRun {
    /** @type {Outcome | undefined} */
    outcome;
    #state = row(badge("Running", "info"));
    #title = element("h3");

    /** @param {string} node */
    constructor(node) {
        this.view = new OutputView(`Output of ${node}`);
        this.element = element(
            "div",
            { class: "node-run" },
            row(this.#title, this.#state),
            this.view.element,
        );
        this.setTitle(node);
    }

    /** @param {string} title */
    setTitle(title) {
        fill(this.#title, title);
    }

    /** @param {Progress} progress */
    advance(progress) {
        this.view.write(progress);
        this.outcome = progress.outcome;
        if (this.outcome) {
            const { reason, wallMs } = this.outcome;
            fill(this.#state, outcomeBadge(this.outcome), muted(reason ?? formatDuration(wallMs)));
        }
    }

    stop() {
        if (!this.outcome) {
            fill(this.#state, badge("Stopped"));
        }
    }
}

/**
 * Puts the nodes in order, and those that said and did the same under one heading.
 * @param {Map<string, NodeRun>} runs
 */
function gather(runs) {
    /** @type {Map<string, {run: NodeRun, nodes: string[]}>} */
    const groups = new Map();
    const inOrder = [...runs].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    for (const [node, run] of inOrder) {
        const { kind, code, reason } = run.outcome ?? {};
        const { isWhole, element: output } = run.view;
        const key = isWhole ? JSON.stringify([kind, code, reason, output.textContent]) : node;
        const group = groups.get(key) ?? { run, nodes: [] };
        group.nodes.push(node);
        groups.set(key, group);
    }
    groups.forEach(({ run, nodes }) => run.setTitle(nodes.join(", ")));
    return [...groups.values()].map(({ run }) => run.element);
}

/** @param {NodeRun[]} runs */
function summarise(runs) {
    const goodCount = runs.filter(({ outcome }) => outcome && hasSucceeded(outcome)).length;
    const text = `Succeeded on ${goodCount} of ${formatCount(runs.length, "node")}`;
    return badge(text, goodCount === runs.length ? "good" : "bad");
}

/**
 * @param {string} command
 * @param {object} request
 * @param {(made: HTMLElement) => void} show
 * @param {AbortSignal} pageSignal
 */
async function run(command, request, show, pageSignal) {
    const stopper = new AbortController();
    const state = row(button("Stop", () => stopper.abort(), "small danger"));
    const list = stack();
    const made = card({ title: command, actions: state }, list);
    made.classList.add("command");
    show(made);
    /** @type {Map<string, NodeRun>} */
    const runs = new Map();
    try {
        const signal = AbortSignal.any([pageSignal, stopper.signal]);
        for await (const { node, progress = {} } of stream("Management/Exec", request, signal)) {
            const part = runs.get(node) ?? new NodeRun(node);
            if (!runs.has(node)) {
                runs.set(node, part);
                list.append(part.element);
            }
            part.advance(progress);
        }
        fill(state, summarise([...runs.values()]));
    } catch (error) {
        fill(state, badge("Stopped"));
        runs.forEach((each) => each.stop());
        if (runs.size === 0 && !hasCode(error, "canceled")) {
            made.remove();
        }
        throw error;
    } finally {
        fill(list, gather(runs));
    }
}

/**
 * Lets the arrow keys bring back earlier commands.
 * @param {HTMLInputElement} control
 * @param {string[]} earlier The newest first.
 */
function recallWithArrows(control, earlier) {
    control.addEventListener("keydown", (event) => {
        const step = { ArrowUp: 1, ArrowDown: -1 }[event.key];
        const place = earlier.indexOf(control.value);
        if (step && (place >= 0 || !control.value)) {
            event.preventDefault();
            control.value = earlier[Math.min(place + step, earlier.length - 1)] ?? "";
        }
    });
}

/** @param {import("../lib/page.js").Page} page */
export async function render(page) {
    const command = input({ required: true, class: "code", placeholder: "uptime" });
    const nodes = input({ placeholder: "All" });
    const timeLimit = input({ value: "10m", placeholder: "None" });
    const history = stack(
        empty("Nothing has been run", "Nodes that print the same are shown together."),
    );
    /** @type {string[]} */
    const earlier = [];
    recallWithArrows(command, earlier);

    /** @param {HTMLElement} made */
    function show(made) {
        fill(history, made, [...history.querySelectorAll(".command")].slice(0, KEPT_RUNS - 1));
    }

    async function onSubmit() {
        const text = command.value;
        const chosen = nodes.value.trim();
        const request = {
            requestId: newRequestId(),
            choice: { all: !chosen, nodes: chosen },
            process: {
                arguments: ["sh", "-c", text].map(encodeText),
                timeoutMs: parseDuration(timeLimit.value),
            },
        };
        earlier.splice(0, earlier.length, ...new Set([text, ...earlier]));
        await run(text, request, show, page.signal);
        if (command.value === text) {
            command.value = "";
        }
    }

    const controls = element(
        "div",
        { class: "prompt" },
        field("Command", command),
        field("Nodes", nodes),
        field("Time limit", timeLimit),
    );
    const prompt = form({ submit: "Run", onSubmit }, controls);
    prompt.className = "inline";
    const purpose =
        "Runs a command in sh on many nodes at once, with no input. Leaving the page ends it.";
    return [heading("Shell", purpose), prompt, history];
}
