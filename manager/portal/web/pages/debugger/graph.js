// The communication graph: ranks in a circle, and an arrow for each pair that has talked.
import { shape } from "../../lib/dom.js";
import { formatCount, formatSize } from "../../lib/format.js";

/** @typedef {{from: number, to: number, count: number, sizeBytes: number}} Edge */
/** @typedef {{x: number, y: number}} Point */

export const MOST_EDGES = 300;
const MOST_LABELS = 16;
const MOST_NUMBERED_RANKS = 64;
const RING_RADIUS = 150;
const MARGIN = 50;
const LARGEST_RANK_RADIUS = 15;

/** How far an arrow bows to one side, as a part of its length, so that its reply has room. */
const BOW = 0.16;
const HEAD_LENGTH = 9;

/** @type {(a: Point, b: Point, distance: number) => Point} */
function towards(a, b, distance) {
    const part = distance / (Math.hypot(b.x - a.x, b.y - a.y) || 1);
    return { x: a.x + (b.x - a.x) * part, y: a.y + (b.y - a.y) * part };
}

/** @type {(...points: Point[]) => string} */
const listPoints = (...points) =>
    points.map(({ x, y }) => `${x.toFixed(1)},${y.toFixed(1)}`).join(" ");

/**
 * @param {Point} a
 * @param {Point} b
 * @param {number} radius Of a rank's circle.
 * @param {{style: string, width: number, title: string, label?: string}} look
 */
function arrow(a, b, radius, { style, width, title, label }) {
    const bow = style === "awaits" ? 2.5 * BOW : BOW;
    const bend = {
        x: (a.x + b.x) / 2 + (b.y - a.y) * bow,
        y: (a.y + b.y) / 2 - (b.x - a.x) * bow,
    };
    const tip = towards(b, bend, radius);
    const neck = towards(b, bend, radius + HEAD_LENGTH);
    const side = { x: (tip.y - neck.y) / 2, y: (neck.x - tip.x) / 2 };
    const corners = [1, -1].map((sign) => ({
        x: neck.x + sign * side.x,
        y: neck.y + sign * side.y,
    }));
    const curve = `M${listPoints(towards(a, bend, radius))} Q${listPoints(bend, neck)}`;
    const middle = { x: (a.x + b.x) / 4 + bend.x / 2, y: (a.y + b.y) / 4 + bend.y / 2 };
    return shape(
        "g",
        { class: style },
        shape("title", {}, title),
        shape("path", { d: curve, "stroke-width": width }),
        shape("polygon", { points: listPoints(tip, ...corners) }),
        label && shape("text", middle, label),
    );
}

/**
 * @param {number} rankCount
 * @param {Edge[]} edges The largest first.
 * @param {{from: number, to: number}[]} waits Those of a deadlock.
 */
export function drawGraph(rankCount, edges, waits) {
    const radius = Math.min(LARGEST_RANK_RADIUS, (0.8 * Math.PI * RING_RADIUS) / rankCount);
    /** @param {number} rank */
    function at(rank) {
        const angle = (2 * Math.PI * rank) / rankCount;
        return { x: -RING_RADIUS * Math.cos(angle), y: -RING_RADIUS * Math.sin(angle) };
    }
    const shown = edges.filter(({ from, to }) => from !== to).slice(0, MOST_EDGES);
    const flows = shown.map(({ from, to, count, sizeBytes }) =>
        arrow(at(from), at(to), radius, {
            style: "flow",
            width: 1 + 2.5 * Math.sqrt(sizeBytes / (shown[0].sizeBytes || 1)),
            title: `${from} to ${to}: ${formatCount(count, "message")}, ${formatSize(sizeBytes)}`,
            label: shown.length <= MOST_LABELS ? `${count} · ${formatSize(sizeBytes)}` : undefined,
        }),
    );
    const stuck = waits
        .filter(({ from, to }) => from !== to)
        .map(({ from, to }) =>
            arrow(at(from), at(to), radius, {
                style: "awaits",
                width: 2,
                title: `${from} waits for ${to}`,
                label: waits.length <= MOST_LABELS ? "waits for" : undefined,
            }),
        );
    const ranks = Array.from({ length: rankCount }, (_, rank) => [
        shape("circle", { cx: at(rank).x, cy: at(rank).y, r: radius }),
        rankCount <= MOST_NUMBERED_RANKS && shape("text", at(rank), rank),
    ]);
    const half = RING_RADIUS + MARGIN;
    const attributes = {
        class: "graph",
        viewBox: `${-half} ${-half} ${2 * half} ${2 * half}`,
        role: "img",
        "aria-label": "The communication graph",
    };
    return shape("svg", attributes, flows, stuck, ranks);
}
