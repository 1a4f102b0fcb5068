// Line charts of values over time. The plot stretches to fit, and its labels are ordinary text.
import { element, fill, shape } from "./dom.js";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "./format.js";

/** @typedef {{name: string, timesMs: number[], values: number[]}} Line */

export const MOST_LINES = 6;

const PLOT_SIZE = 1000;
const LEAST_SPAN_MS = 20 * SECOND_MS;
const GRID_STEPS = 4;
const ROUND_STEPS = [1, 2, 2.5, 5, 10];

/** A line is broken where its samples are this many times as far apart as is usual. */
const GAP_FACTOR = 4;

/** The least round number that is no less than `most` and divides well. @param {number} most */
function roundUp(most) {
    const least = Math.max(most, 1) / GRID_STEPS;
    const magnitude = 10 ** Math.floor(Math.log10(least));
    return GRID_STEPS * magnitude * (ROUND_STEPS.find((step) => step * magnitude >= least) ?? 1);
}

/**
 * @param {number} timeMs
 * @param {number} spanMs
 */
function formatClock(timeMs, spanMs) {
    return new Date(timeMs).toLocaleString(undefined, {
        weekday: spanMs > 12 * HOUR_MS ? "short" : undefined,
        hour: "2-digit",
        minute: "2-digit",
        second: spanMs < 5 * MINUTE_MS ? "2-digit" : undefined,
        hourCycle: "h23",
    });
}

/**
 * @param {Line} line
 * @param {(timeMs: number, value: number) => string} place
 */
function outline({ timesMs, values }, place) {
    const gapsMs = timesMs.slice(1).map((timeMs, i) => timeMs - timesMs[i]);
    const usualMs = gapsMs.toSorted((a, b) => a - b)[Math.floor(gapsMs.length / 2)];
    const steps = timesMs.map((timeMs, i) => {
        const point = place(timeMs, values[i]);
        return i > 0 && gapsMs[i - 1] <= GAP_FACTOR * usualMs ? `L${point}` : `M${point}h0`;
    });
    return steps.join("");
}

/**
 * @param {Line} line
 * @param {number} timeMs
 */
function valueNear({ timesMs, values }, timeMs) {
    const distances = timesMs.map((each) => Math.abs(each - timeMs));
    return values[distances.indexOf(Math.min(...distances))];
}

/** @param {number} index */
function colourOf(index) {
    return { color: `var(--series-${index + 1})` };
}

/**
 * Its legend has each line's last value, or the one under the pointer.
 * @param {string} title
 * @param {Line[]} lines At least one has a value. Each keeps its place's colour.
 * @param {(value: number) => string} format
 */
export function lineChart(title, lines, format) {
    const timesMs = lines.flatMap((line) => line.timesMs);
    const endMs = Math.max(...timesMs);
    const startMs = Math.min(...timesMs, endMs - LEAST_SPAN_MS);
    const spanMs = endMs - startMs;
    const top = roundUp(Math.max(...lines.flatMap((line) => line.values)));

    /** @type {(timeMs: number, value: number) => string} */
    const place = (timeMs, value) =>
        [(timeMs - startMs) / spanMs, 1 - value / top].map((part) => part * PLOT_SIZE).join(" ");
    const levels = Array.from({ length: GRID_STEPS + 1 }, (_, i) => top * (1 - i / GRID_STEPS));
    const grid = levels.map((level) => `M${place(startMs, level)}H${PLOT_SIZE}`).join("");
    const cursor = shape("path", { class: "cursor" });
    const legend = element("figcaption");

    function showValues(timeMs = endMs) {
        const keys = lines.map(
            (line, i) =>
                line.values.length > 0 &&
                element(
                    "span",
                    {},
                    element("i", { style: colourOf(i) }),
                    `${line.name} `,
                    element("b", {}, format(valueNear(line, timeMs))),
                ),
        );
        fill(legend, keys);
        cursor.setAttribute("d", timeMs === endMs ? "" : `M${place(timeMs, top)}V${PLOT_SIZE}`);
    }

    const frame = { viewBox: `0 0 ${PLOT_SIZE} ${PLOT_SIZE}`, preserveAspectRatio: "none" };
    const plot = shape(
        "svg",
        { ...frame, role: "img", "aria-label": `${title} over time` },
        shape("path", { class: "grid", d: grid }),
        lines.map((line, i) =>
            shape("path", {
                class: line.values.length === 1 && "dot",
                d: outline(line, place),
                style: colourOf(i),
            }),
        ),
        cursor,
    );
    plot.addEventListener("pointerleave", () => showValues());
    plot.addEventListener("pointermove", ({ clientX }) => {
        const { left, width } = plot.getBoundingClientRect();
        showValues(startMs + (spanMs * (clientX - left)) / width);
    });
    showValues();

    /** @type {(name: string, labels: string[]) => HTMLElement} */
    const axis = (name, labels) =>
        element(
            "div",
            { class: name, "aria-hidden": "true" },
            labels.map((text) => element("span", {}, text)),
        );
    const clocks = [startMs, endMs].map((timeMs) => formatClock(timeMs, spanMs));
    return element(
        "figure",
        { class: "chart" },
        axis("levels", levels.map(format)),
        plot,
        axis("times", clocks),
        legend,
    );
}
