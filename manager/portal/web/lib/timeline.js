// Reservations as bars on a line of time, with a lane for each.
import { element } from "./dom.js";
import { DAY_MS, formatCount, formatTime, HOUR_MS } from "./format.js";

/**
 * @typedef {object} Reservation
 * @property {string} id
 * @property {string} [name]
 * @property {string} [user] Absent for another's.
 * @property {number} cpus
 * @property {string} [memoryBytes]
 * @property {string} startMs
 * @property {string} endMs
 * @property {{node: string}[]} [slices]
 * @property {string} [notice]
 */

const MOST_TICKS = 7;
const STEPS_MS = [1, 2, 3, 6, 12, 24, 48, 168, 336, 720, 2160, 8760, 17520].map((n) => n * HOUR_MS);
const SHORTEST_SPAN_MS = 6 * HOUR_MS;
const MARGIN = 1.05;

/**
 * Round local times.
 * @param {number} fromMs
 * @param {number} spanMs
 */
function ticksIn(fromMs, spanMs) {
    const stepMs = STEPS_MS.find((each) => spanMs / each <= MOST_TICKS) ?? spanMs;
    const time = new Date(fromMs);
    time.setHours(0, 0, 0, 0);
    const ticks = [];
    for (; +time < fromMs + spanMs; time.setHours(time.getHours() + stepMs / HOUR_MS)) {
        if (+time > fromMs) {
            const label =
                stepMs >= DAY_MS || time.getHours() === 0
                    ? time.toLocaleDateString(undefined, { month: "short", day: "numeric" })
                    : `${String(time.getHours()).padStart(2, "0")}:00`;
            ticks.push({ timeMs: +time, label });
        }
    }
    return ticks;
}

/**
 * @param {Reservation[]} reservations
 * @param {string} ownName
 */
export function timeline(reservations, ownName) {
    const nowMs = Date.now();
    const lastMs = Math.max(...reservations.map((each) => Number(each.endMs)));
    const spanMs = Math.max(SHORTEST_SPAN_MS, (lastMs - nowMs) * MARGIN);
    const percentAt = (/** @type {number} */ timeMs) =>
        (100 * Math.max(0, timeMs - nowMs)) / spanMs;

    const ticks = ticksIn(nowMs, spanMs).map(({ timeMs, label }) =>
        element("span", { style: { left: `${percentAt(timeMs).toFixed(1)}%` } }, label),
    );
    const lanes = reservations.map(({ id, name, user, cpus, startMs, endMs }) => {
        const left = percentAt(Number(startMs));
        const width = percentAt(Number(endMs)) - left;
        const when = `${formatCount(cpus, "CPU")}, ${formatTime(startMs)} to ${formatTime(endMs)}`;
        const bar = element("span", {
            class: user === ownName ? "bar own" : "bar",
            role: "img",
            "aria-label": when,
            title: when,
            style: { left: `${left.toFixed(1)}%`, width: `${width.toFixed(1)}%` },
        });
        const title = element("span", {}, name || `Reservation ${id}`);
        const label = element(
            "div",
            { class: "name" },
            title,
            element("small", {}, formatCount(cpus, "CPU")),
        );
        return [label, element("div", { class: "lane" }, bar)];
    });
    const now = element("span", { class: "now" }, "Now");
    const scale = element("div", { class: "scale", "aria-hidden": "true" }, ticks);
    const chart = element("div", { class: "timeline" }, now, scale, lanes);
    return element("div", { class: "table" }, chart);
}
