// Charts of nodes' load, temperature and power, which keep themselves current.
import { MOST_LINES, lineChart } from "../../lib/chart.js";
import { element, update } from "../../lib/dom.js";
import { SECOND_MS, formatNumber } from "../../lib/format.js";
import { select } from "../../lib/forms.js";
import { call, hasCode } from "../../lib/rpc.js";
import { card, empty, explain, row, stack, toast } from "../../lib/widgets.js";
import { formatCelsius, formatWatts } from "./nodes.js";

/** @typedef {{name: string, timesMs: string[], values: number[]}} Series */
/** @typedef {{node: string, series: Series[]}} NodeHistory */

const REFRESH_MS = 5 * SECOND_MS;

/** @type {{series: string, title: string, format: (value: number) => string}[]} */
const CHARTS = [
    { series: "load", title: "Load", format: (value) => formatNumber(value, 2) },
    { series: "temperature_celsius", title: "Temperature", format: formatCelsius },
    { series: "power_watts", title: "Power", format: formatWatts },
];

/** @type {[string, string][]} */
const SPANS = [
    ["", "Latest reports"],
    ["day", "Last day"],
];

/**
 * @param {(typeof CHARTS)[number]} chart
 * @param {NodeHistory[]} histories
 */
function chartCard({ series, title, format }, histories) {
    const lines = histories.map((history) => {
        const found = history.series.find(({ name }) => name === series);
        return {
            name: history.node,
            timesMs: found?.timesMs.map(Number) ?? [],
            values: found?.values ?? [],
        };
    });
    if (lines.every(({ values }) => values.length === 0)) {
        const who =
            histories.length === 1 ? `${histories[0].node} has not` : "None of these nodes has";
        return card(title, empty("No readings", `${who} reported its ${title.toLowerCase()}.`));
    }
    return card(title, lineChart(title, lines, format));
}

/** A choice for each chartful, by the place of its first. @param {string[]} names */
function groupsOf(names) {
    /** @type {[string, string][]} */
    const groups = [];
    for (let first = 0; first < names.length; first += MOST_LINES) {
        const [head, ...rest] = names.slice(first, first + MOST_LINES);
        groups.push([String(first), rest.length ? `${head} to ${rest.at(-1)}` : head]);
    }
    return groups;
}

/**
 * @param {import("../../lib/page.js").Page} page
 * @param {() => string[]} currentNames
 */
export async function historyCharts(page, currentNames) {
    const { signal } = page;
    const onchange = () => draw().catch((error) => signal.aborted || toast(explain(error), "bad"));
    const span = select(SPANS, "", { "aria-label": "Span of time", onchange });
    const group = select([], "", { "aria-label": "Nodes to chart", onchange });
    const charts = element("div", { class: "columns" });
    const head = element(
        "header",
        { class: "heading" },
        element("h2", {}, "History"),
        row(group, span),
    );
    const whole = stack(head, charts);
    let drawCount = 0;

    /** A node may have been removed since it was listed. @param {string} node */
    async function fetchHistory(node) {
        const asked = call("Monitoring/GetHistory", { node, wholeDay: !!span.value }, signal);
        const history = await asked.catch((error) =>
            hasCode(error, "not_found") ? {} : Promise.reject(error),
        );
        return { node, series: history.series ?? [] };
    }

    async function draw() {
        const names = currentNames();
        update(group, [...select(groupsOf(names), group.value).options]);
        whole.hidden = names.length === 0;
        group.hidden = names.length <= MOST_LINES;
        const turn = ++drawCount;
        const first = Number(group.value);
        const histories = await Promise.all(
            names.slice(first, first + MOST_LINES).map(fetchHistory),
        );
        if (turn === drawCount && !charts.querySelector("svg:hover")) {
            update(
                charts,
                CHARTS.map((chart) => chartCard(chart, histories)),
            );
        }
    }

    await page.keepFresh(REFRESH_MS, draw);
    return whole;
}
