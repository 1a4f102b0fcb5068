// One rank's variables or registers, and one expression across the chosen ranks.
import { element, fill } from "../../lib/dom.js";
import { field, form, input, select } from "../../lib/forms.js";
import { card, explain, muted, notice, table } from "../../lib/widgets.js";
import { describeProblems, formatRanks, isStopped } from "./model.js";

/** @typedef {import("./model.js").Run} Run */
/** @typedef {{name: string, type?: string, value?: string}} Variable */

/** An expression with one of these is evaluated only when the user says so. */
const ASSIGNMENT = /\+\+|--|<<=|>>=|(?<![=!<>])=(?!=)/;

const code = (text = "") => element("code", {}, text);

/** @param {Run} run */
function expressionSection(run) {
    const expression = input({ class: "code", required: true, placeholder: "total * 2" });
    const values = element("div");
    let watched = "";
    let changeCount = 0;

    /** @param {string} text */
    async function evaluate(text) {
        /** @type {{groups?: {ranks: string, value?: string}[], problems?: import("./model.js").Problem[]}} */
        const { groups = [], problems } = await run.ask("Evaluate", {
            ranks: formatRanks([...run.chosen]),
            expression: text,
            frame: run.frame,
        });
        const list = table(
            [
                { title: "Ranks", cell: ({ ranks }) => ranks },
                { title: text, cell: ({ value }) => code(value) },
            ],
            groups,
            element("div"),
        );
        const notes = describeProblems(problems).map((each) =>
            element("p", { class: "muted" }, each),
        );
        fill(values, list, notes);
    }

    async function onSubmit() {
        const text = expression.value.trim();
        watched = ASSIGNMENT.test(text) ? "" : text;
        await evaluate(text);
        changeCount += watched ? 0 : 1;
        run.dispatchEvent(new Event("change"));
    }

    run.whenChanged(
        () => `${run.stops} ${[...run.chosen]} ${run.frame}`,
        async () => {
            fill(values, ...(watched && run.chosenThat(isStopped) ? values.childNodes : []));
            if (watched && run.chosenThat(isStopped)) {
                await evaluate(watched).catch((error) => fill(values, muted(explain(error))));
            }
        },
    );
    const made = form({ submit: "Evaluate", onSubmit }, field("Expression", expression));
    made.className = "inline";
    return {
        content: [made, values],
        changeCount: () => changeCount,
        watch(/** @type {string} */ text) {
            expression.value = text;
            made.requestSubmit();
        },
    };
}

/** For a run that is debugged. @param {Run} run */
export function variablesPanel(run) {
    const kinds = /** @type {[string, string][]} */ ([
        ["GetLocals", "Locals"],
        ["GetRegisters", "Registers"],
    ]);
    const kind = select(kinds, "GetLocals", { "aria-label": "What to show" });
    const subject = element("h3");
    const list = element("div", { class: "variables" });
    const across = expressionSection(run);

    /** @param {Variable} variable */
    function nameCell({ name, type }) {
        const onclick = () => across.watch(kind.value === "GetLocals" ? name : `$${name}`);
        const title = `${type ? `${type}. ` : ""}Show it on all the chosen ranks`;
        return element("button", { type: "button", title, onclick }, name);
    }

    async function show() {
        const { viewed: rank, frame } = run;
        const title = `Rank ${rank}${frame === undefined ? "" : `, frame ${frame}`}`;
        try {
            /** @type {{variables?: Variable[]} | undefined} */
            const reply = isStopped(run.ranks[rank])
                ? await run.ask(kind.value, { rank, frame })
                : undefined;
            const layout = [
                { title: "Name", cell: nameCell },
                { title: "Value", cell: (/** @type {Variable} */ { value }) => code(value) },
            ];
            const none = muted(reply ? "This frame has none." : "It is not stopped.");
            fill(list, table(layout, reply?.variables ?? [], none));
        } catch (error) {
            fill(list, notice(explain(error), "warning"));
        }
        fill(subject, title);
    }

    run.whenChanged(
        () => `${run.stops} ${run.viewed} ${run.frame} ${kind.value} ${across.changeCount()}`,
        show,
    );
    kind.addEventListener("change", () => run.dispatchEvent(new Event("change")));
    return card({ title: "Variables", actions: kind }, subject, list, across.content);
}
