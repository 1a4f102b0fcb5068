// The program's source, with its breakpoints and where the ranks are.
import { decodeText } from "../../lib/bytes.js";
import { element, fill, update } from "../../lib/dom.js";
import { field, fields, form, input, select } from "../../lib/forms.js";
import { button, card, empty, explain, notice, stack, table, toast } from "../../lib/widgets.js";
import { describePlace, fileName, formatRanks, isMoving, isStopped } from "./model.js";

/** @typedef {import("./model.js").Run} Run */
/** @typedef {import("./model.js").Place} Place */
/** @typedef {import("./model.js").Breakpoint} Breakpoint */

/** @type {(rank: import("./model.js").Rank) => boolean} */
const isLive = (rank) => isStopped(rank) || isMoving(rank);

/**
 * @param {Run} run
 * @param {Breakpoint} breakpoint
 */
function clear(run, { ranks, location }) {
    return run.change("ClearBreakpoint", { ranks, location });
}

class SourceView {
    #run;
    #file = "";
    #line = 0;
    #hasListed = false;
    /** @type {Map<string, string>} They stay to be read after the run has ended. */
    #texts = new Map();
    /** @type {HTMLElement[]} */
    #rows = [];
    /** @type {Set<HTMLElement>} */
    #marked = new Set();
    files = select([], "", { "aria-label": "File", hidden: true });
    element = element(
        "div",
        { class: "source" },
        empty("The source shows once a rank has started"),
    );

    /** @param {Run} run */
    constructor(run) {
        this.#run = run;
        this.files.addEventListener("change", () => this.#show({ file: this.files.value }));
        run.addEventListener("show", (event) =>
            this.#show(/** @type {CustomEvent} */ (event).detail),
        );
        run.addEventListener("change", () => {
            this.#mark();
            this.#listFiles();
        });
    }

    /** @param {string} file */
    #offer(file) {
        if (![...this.files.options].some(({ value }) => value === file)) {
            this.files.append(element("option", { value: file, title: file }, fileName(file)));
        }
        this.files.hidden = false;
    }

    async #listFiles() {
        const rank = this.#run.ranks.find(isLive);
        if (this.#hasListed || !rank) {
            return;
        }
        this.#hasListed = true;
        /** @type {{files?: string[]}} */
        const { files = [] } = await this.#run.ask("ListSources").catch(() => {
            this.#hasListed = false;
            return {};
        });
        files.forEach((file) => this.#offer(file));
        if (!this.#file && files.length > 0) {
            this.#show(rank.place?.file ? rank.place : { file: files[0] });
        } else if (!this.#file && this.#hasListed) {
            fill(this.element, empty("The program has no source", "Build it with -g."));
        }
    }

    /** @param {string} file */
    async #read(file) {
        if (!this.#texts.has(file)) {
            const { text } = await this.#run.ask("ReadSource", { file, rank: this.#run.viewed });
            this.#texts.set(file, decodeText(text));
        }
        return this.#texts.get(file) ?? "";
    }

    /** @param {Place} place */
    async #show({ file = "", line = 0 }) {
        this.#line = line;
        if (file !== this.#file || this.#rows.length === 0) {
            this.#file = file;
            this.#rows = [];
            this.#offer(file);
            this.files.value = file;
            const text = await this.#read(file).catch((error) => new Error(explain(error)));
            if (file !== this.#file) {
                return;
            }
            this.#draw(text);
        }
        this.#mark();
        this.#scroll();
    }

    /** @param {string | Error} text */
    #draw(text) {
        if (text instanceof Error) {
            fill(this.element, notice(text.message, "warning"));
            return;
        }
        const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
        this.#rows = lines.map((line, index) => this.#row(index + 1, line));
        const all = element("div");
        this.#rows.forEach((row) => all.append(row));
        fill(this.element, all);
    }

    /**
     * @param {number} line
     * @param {string} text
     */
    #row(line, text) {
        const toggle = element(
            "button",
            {
                type: "button",
                "aria-label": `Breakpoint at line ${line}`,
                "aria-pressed": "false",
                onclick: () => this.#toggle(line).catch((error) => toast(explain(error), "bad")),
            },
            line,
        );
        return element("div", {}, toggle, element("code", {}, text), element("span"));
    }

    /** @param {number} line */
    async #toggle(line) {
        const run = this.#run;
        const here = run.breakpoints.filter(
            ({ place }) => place?.file === this.#file && place.line === line,
        );
        const ranks = run.chosenThat(isLive);
        if (here.length > 0) {
            await Promise.all(here.map((each) => clear(run, each)));
        } else if (ranks) {
            await run.change("SetBreakpoint", { ranks, location: { file: this.#file, line } });
        } else {
            throw new Error("none of the chosen ranks is running");
        }
    }

    /** @param {Place} [place] */
    #take(place) {
        const row = place?.file === this.#file ? this.#rows[(place.line ?? 0) - 1] : undefined;
        if (row) {
            this.#marked.add(row);
        }
        return row;
    }

    #mark() {
        for (const row of this.#marked) {
            row.className = row.children[2].textContent = "";
            row.children[0].ariaPressed = "false";
        }
        this.#marked.clear();
        for (const { place } of this.#run.breakpoints) {
            this.#take(place)?.children[0].setAttribute("aria-pressed", "true");
        }
        const { ranks, viewed } = this.#run;
        if (ranks[viewed] && isStopped(ranks[viewed])) {
            this.#take({ file: this.#file, line: this.#line })?.classList.add("shown");
        }
        for (const [row, here] of Map.groupBy(ranks, ({ place }) => this.#take(place))) {
            if (row) {
                row.classList.add(
                    here.some(({ state }) => state === "CRASHED") ? "bad" : "warning",
                );
                row.children[2].textContent = formatRanks(here.map(({ rank }) => rank));
            }
        }
    }

    /** Only within its own box, so that the buttons stay under the pointer. */
    #scroll() {
        const row = this.#rows[this.#line - 1];
        const { scrollTop, clientHeight } = this.element;
        if (row && (row.offsetTop < scrollTop || row.offsetTop > scrollTop + 0.9 * clientHeight)) {
            this.element.scrollTop = row.offsetTop - clientHeight / 2;
        }
    }
}

/** @param {Run} run */
function breakpointTable(run) {
    return table(
        [
            { title: "Breakpoint", cell: (each) => describePlace(each.place ?? each.location) },
            { title: "Ranks", cell: ({ ranks }) => ranks },
            { title: "If", cell: ({ condition }) => condition && element("code", {}, condition) },
            { title: "Hits", cell: ({ hitCount = "0" }) => hitCount, isNumber: true },
            {
                title: "",
                cell: (each) => button("Remove", () => clear(run, each), "small"),
                isNumber: true,
            },
        ],
        run.breakpoints,
        element("p", { class: "muted" }, "Click a line's number to stop the chosen ranks there."),
    );
}

/**
 * @param {Run} run
 * @param {HTMLSelectElement} files
 */
function breakpointForm(run, files) {
    const where = input({ class: "code", required: true });
    const condition = input({ class: "code", placeholder: "Always" });
    async function onSubmit() {
        const text = where.value.trim();
        const location = /^\d+$/.test(text)
            ? { file: files.value, line: Number(text) }
            : { function: text };
        const ranks = run.chosenThat(isLive) || formatRanks([...run.chosen]);
        await run.change("SetBreakpoint", { ranks, location, condition: condition.value.trim() });
        where.value = condition.value = "";
    }
    const both = fields(field("Line or function", where), field("Condition", condition));
    return element(
        "details",
        {},
        element("summary", {}, "At a function, or with a condition"),
        form({ submit: "Add the breakpoint", onSubmit }, both),
    );
}

/** For a run that is debugged. @param {Run} run */
export function sourcePanel(run) {
    const view = new SourceView(run);
    const list = element("div");
    const breakpoints = stack(list, breakpointForm(run, view.files));
    run.addEventListener("change", () => {
        breakpoints.hidden = run.hasEnded;
        update(list, breakpointTable(run));
    });
    return card({ title: "Source", actions: view.files }, view.element, breakpoints);
}
