// The part of the scheduling page for classes of jobs.
import { confirmChange } from "../../lib/changes.js";
import { element, fill } from "../../lib/dom.js";
import {
    formatDuration,
    formatSize,
    parseDuration,
    parseSize,
    parseWords,
} from "../../lib/format.js";
import { checkbox, field, fields, formDialog, input, select } from "../../lib/forms.js";
import { call } from "../../lib/rpc.js";
import { badge, button, card, empty, muted, row, table, toast } from "../../lib/widgets.js";

/** @typedef {import("../../lib/page.js").Page} Page */

/**
 * @typedef {object} Condition
 * @property {string} characteristic
 * @property {string | number} [least]
 * @property {string | number} [most]
 * @property {string[]} [words]
 * @property {boolean} [isOptional]
 * @property {number} rank
 * @property {number} [weight]
 */

/**
 * @typedef {object} JobClass
 * @property {string} name
 * @property {Condition[]} conditions
 * @property {string} [nodes]
 * @property {string[]} [labels]
 * @property {string} [subgroup]
 * @property {boolean} [exclusive]
 * @property {string} [endedJobs]
 * @property {string} [succeededJobs]
 */

/**
 * One that has no `parse` takes words.
 * @typedef {object} Kind
 * @property {string} title
 * @property {string} example
 * @property {(text: string) => number} [parse]
 * @property {(bound: string | number) => string} [format]
 */

/** @param {string} text */
function parseCount(text) {
    if (!/^\d+$/.test(text)) {
        throw new Error(`"${text}" is not a whole number`);
    }
    return Number(text);
}

/** @type {Record<string, Kind>} */
const KINDS = {
    CPUS: { title: "CPUs", example: "8-64", parse: parseCount, format: String },
    GPUS: { title: "GPUs", example: "1-", parse: parseCount, format: String },
    MEMORY: { title: "Memory", example: "16G-", parse: parseSize, format: formatSize },
    DISK: { title: "Disk", example: "100G-", parse: parseSize, format: formatSize },
    TIME_LIMIT: {
        title: "Time limit",
        example: "-1h",
        parse: parseDuration,
        format: formatDuration,
    },
    DEVICE: { title: "Device", example: "gpu, any" },
    ARCHITECTURE: { title: "Architecture", example: "x86_64" },
    OS: { title: "OS", example: "debian" },
    LABEL: { title: "Label", example: "infiniband" },
};

/** @param {Condition} condition */
function valueText({ characteristic, least = 0, most, words }) {
    const { format } = KINDS[characteristic];
    if (!format) {
        return words?.join(", ") ?? "";
    }
    if (most !== undefined && Number(least) === Number(most)) {
        return format(most);
    }
    return `${Number(least) > 0 || most === undefined ? format(least) : ""}-${most === undefined ? "" : format(most)}`;
}

/**
 * @param {string} characteristic
 * @param {string} text
 */
function parseValue(characteristic, text) {
    const { parse } = KINDS[characteristic];
    if (!parse) {
        return { words: parseWords(text) };
    }
    const [least, most = least, ...rest] = text.split("-").map((part) => part.trim());
    if (rest.length > 0) {
        throw new Error(`"${text}" is not a range: write one such as 8-64, 8- or -64`);
    }
    return { least: least ? parse(least) : 0, most: most ? parse(most) : undefined };
}

/**
 * The controls for one condition, and a function that reads them.
 * @param {Condition} condition
 */
function conditionEditor(condition) {
    const text = condition.least || condition.most || condition.words ? valueText(condition) : "";
    const value = input({ value: text, placeholder: KINDS[condition.characteristic].example });
    const titles = Object.entries(KINDS).map(
        ([name, { title }]) => /** @type {[string, string]} */ ([name, title]),
    );
    const kind = select(titles, condition.characteristic, {
        onchange: () => (value.placeholder = KINDS[kind.value].example),
    });
    const need = select(["Mandatory", "Optional"], condition.isOptional ? "Optional" : "Mandatory");
    const rank = input({
        type: "number",
        min: 1,
        max: 1000,
        value: condition.rank,
        required: true,
    });
    const weight = input({
        type: "number",
        min: 0,
        max: 1000,
        value: condition.weight ?? 0,
        required: true,
    });
    const controls = element(
        "div",
        { class: "condition" },
        field("Characteristic", kind),
        field("Range or words", value),
        field("It is", need),
        field("Rank", rank),
        field("Weight", weight),
    );

    /** What is shown may be rounded, so a value that was not touched is kept as it is. */
    function read() {
        const isSame = kind.value === condition.characteristic && value.value === text;
        const edited = {
            ...(isSame ? condition : parseValue(kind.value, value.value)),
            characteristic: kind.value,
            isOptional: need.value === "Optional",
            rank: rank.valueAsNumber,
            weight: weight.valueAsNumber,
        };
        return value.value.trim() ? [edited] : [];
    }
    return { controls, read };
}

/**
 * @param {Page} page
 * @param {{classes?: JobClass[], subgroups: {name: string}[]}} rules
 * @param {JobClass} [jobClass] Absent for a new one.
 */
function edit(page, rules, jobClass) {
    const blank = { characteristic: "CPUS", rank: 1, weight: 1 };
    const editors = (jobClass?.conditions ?? [blank]).map(conditionEditor);
    const conditions = element(
        "div",
        { class: "stack" },
        editors.map((each) => each.controls),
    );
    const name = input({ value: jobClass?.name, required: true, disabled: !!jobClass });
    const nodes = input({ value: jobClass?.nodes, placeholder: "All" });
    const labels = input({ value: jobClass?.labels?.join(", "), placeholder: "Any" });
    const subgroup = select(
        [["", "Any"], ...rules.subgroups.map((each) => each.name)],
        jobClass?.subgroup,
    );
    const exclusive = checkbox(jobClass?.exclusive);

    function addCondition() {
        editors.push(conditionEditor(blank));
        fill(
            conditions,
            editors.map((each) => each.controls),
        );
    }
    async function onSubmit() {
        const addedClass = {
            name: name.value.trim(),
            conditions: editors.flatMap((each) => each.read()),
            nodes: nodes.value,
            labels: parseWords(labels.value),
            subgroup: subgroup.value,
            exclusive: exclusive.checked,
        };
        if (!jobClass && rules.classes?.some((each) => each.name === addedClass.name)) {
            throw new Error(`there is already a class ${addedClass.name}: edit that instead`);
        }
        await call("Placement/ChangeRules", { addedClass });
        toast(`Saved ${addedClass.name}.`);
        await page.refresh();
    }
    formDialog(
        jobClass ? `Edit ${jobClass.name}` : "New class",
        { submit: "Save class", onSubmit },
        field("Name", name),
        conditions,
        row(button("Add a condition", addCondition, "small"), muted("Empty one to remove it.")),
        fields(
            field("Its nodes", nodes),
            field("With labels", labels),
            field("In subgroup", subgroup),
        ),
        field("Exclusive", exclusive, "Jobs with no class stay off these nodes"),
    ).classList.add("wide");
}

/**
 * @param {Page} page
 * @param {JobClass} jobClass
 */
function remove(page, { name }) {
    const words = {
        title: `Remove ${name}?`,
        submit: "Remove class",
        effect: "Its waiting jobs are classified again, and its history is dropped.",
    };
    confirmChange(page, words, "Placement/ChangeRules", { removedClass: name });
}

/** @param {Condition} condition */
function describeValue(condition) {
    const text = valueText(condition);
    return condition.words
        ? text
        : text.replace(/^-/, "up to ").replace(/-$/, " or more").replace("-", " to ");
}

/** @param {JobClass} jobClass */
function describeNodes({ nodes = "All", labels, subgroup, exclusive }) {
    const parts = [nodes, labels && `labelled ${labels.join(", ")}`, subgroup && `in ${subgroup}`];
    return [parts.filter(Boolean).join(" "), " ", exclusive && badge("Exclusive", "info")];
}

/**
 * @param {Page} page
 * @param {{classes?: JobClass[], subgroups: {name: string}[]}} rules
 */
export function classCard(page, rules) {
    /** @param {boolean} isOptional */
    const conditions = (isOptional) => (/** @type {JobClass} */ jobClass) =>
        jobClass.conditions
            .filter((each) => !!each.isOptional === isOptional)
            .map((each) => `${KINDS[each.characteristic].title} ${describeValue(each)}`)
            .join("; ");
    /** @param {JobClass} each */
    const actions = (each) => [
        button("Edit", () => edit(page, rules, each), "small"),
        " ",
        button("Remove", () => remove(page, each), "small danger"),
    ];
    const listing = table(
        [
            { title: "Class", cell: (each) => each.name },
            { title: "Mandatory", cell: conditions(false) },
            { title: "Optional", cell: conditions(true) },
            { title: "Nodes", cell: describeNodes },
            {
                title: "Succeeded",
                cell: (each) => `${each.succeededJobs ?? 0} of ${each.endedJobs ?? 0}`,
                isNumber: true,
            },
            { title: "", cell: actions, isNumber: true },
        ],
        rules.classes ?? [],
        empty("No classes", "A class sends a kind of job to nodes of its own."),
    );
    const add = button("New class", () => edit(page, rules), "small");
    return card({ title: "Classes", actions: add }, listing);
}
