// The parts that pages are made of.
import { element, newId } from "./dom.js";
import { hasCode } from "./rpc.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {"good" | "bad" | "warning" | "info" | "neutral"} Tone */

const TOAST_MS = 6000;

/**
 * A page's title, with what it is for and its main actions.
 * @param {string} title
 * @param {Content} [subtitle]
 * @param {Content[]} actions
 */
export function heading(title, subtitle, ...actions) {
    return element(
        "header",
        { class: "heading" },
        element("div", {}, element("h1", {}, title), subtitle ? element("p", {}, subtitle) : null),
        row(...actions),
    );
}

/**
 * @param {string | {title: string, actions: Content}} head
 * @param {Content[]} content
 */
export function card(head, ...content) {
    const { title, actions } = typeof head === "string" ? { title: head, actions: null } : head;
    const top = element("header", {}, element("h2", {}, title), actions ? row(actions) : null);
    return element("section", { class: "card", "aria-label": title }, top, ...content);
}

/** Side by side, and wrapping. @param {Content[]} content */
export function row(...content) {
    return element("div", { class: "row" }, ...content);
}

/** One above another. @param {Content[]} content */
export function stack(...content) {
    return element("div", { class: "stack" }, ...content);
}

/** Cards in as many equal columns as fit. @param {Content[]} content */
export function columns(...content) {
    return element("div", { class: "columns" }, ...content);
}

/** @param {Content[]} content */
export function muted(...content) {
    return element("span", { class: "muted" }, ...content);
}

/**
 * @param {string} text
 * @param {Tone} tone
 */
export function badge(text, tone = "neutral") {
    return element("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {Content} content
 * @param {Tone} tone
 */
export function notice(content, tone = "info") {
    return element("p", { class: `notice ${tone}`, role: tone === "bad" && "alert" }, content);
}

/** The manager's messages start in lower case. @param {unknown} error */
export function explain(error) {
    const text = error instanceof Error ? error.message : String(error);
    return text.replace(/^[a-z]+(?=[ ,])/, (word) => word[0].toUpperCase() + word.slice(1));
}

/**
 * @param {string} title
 * @param {Content[]} advice
 */
export function empty(title, ...advice) {
    const lines = advice.map((line) => element("p", {}, line));
    return element("div", { class: "empty" }, element("strong", {}, title), lines);
}

export function loading() {
    return element("p", { class: "loading", role: "status" }, "Loading…");
}

/**
 * Headline figures.
 * @param {{label: string, value: Content, detail?: Content}[]} items
 */
export function figures(items) {
    const tiles = items.map(({ label, value, detail }) =>
        element(
            "div",
            {},
            element("dt", {}, label),
            element("dd", { class: "figure" }, value),
            detail ? element("dd", { class: "muted" }, detail) : null,
        ),
    );
    return element("dl", { class: "figures" }, tiles);
}

/**
 * Labelled values. One that is empty is left out.
 * @param {[string, Content][]} pairs
 */
export function facts(pairs) {
    const known = pairs.filter(([, value]) => value || value === 0);
    const lines = known.map(([label, value]) => [
        element("dt", {}, label),
        element("dd", {}, value),
    ]);
    return element("dl", { class: "facts" }, lines);
}

/**
 * A bar that is filled in proportion.
 * @param {number} value
 * @param {number} most
 * @param {string} label
 * @param {Tone} tone
 */
export function meter(value, most, label, tone = "info") {
    const percent = most > 0 ? Math.min(100, Math.max(0, (100 * value) / most)) : 0;
    const filled = element("span", { style: { width: `${percent}%` } });
    return element("span", { class: `meter ${tone}`, role: "img", "aria-label": label }, filled);
}

/**
 * @template Item
 * @typedef {{title: string, cell: (item: Item) => Content, isNumber?: boolean}} Column
 */

/**
 * @template Item
 * @param {Column<Item>[]} layout
 * @param {Item[]} items
 * @param {HTMLElement} whenEmpty
 */
export function table(layout, items, whenEmpty = empty("Nothing here yet")) {
    if (items.length === 0) {
        return whenEmpty;
    }
    const titles = layout.map(({ title, isNumber }) =>
        element(
            title ? "th" : "td",
            { scope: !!title && "col", class: isNumber && "number" },
            title,
        ),
    );
    const rows = items.map((item) => {
        const cells = layout.map(({ cell, isNumber }) =>
            element("td", { class: isNumber && "number" }, cell(item)),
        );
        return element("tr", {}, cells);
    });
    const head = element("thead", {}, element("tr", {}, titles));
    const whole = element("table", {}, head, element("tbody", {}, rows));
    return element("div", { class: "table" }, whole);
}

/**
 * @param {Content} content
 * @param {string} path Such as "/jobs/3".
 * @param {string} [style] Its classes, such as "button primary".
 */
export function link(content, path, style) {
    return element("a", { href: `#${path}`, class: style }, content);
}

/**
 * A message that goes by itself, or when it is clicked.
 * @param {string} text
 * @param {Tone} tone
 */
export function toast(text, tone = "good") {
    /** @type {HTMLElement} */
    const message = element(
        "p",
        { class: `notice ${tone}`, onclick: () => message.remove() },
        text,
    );
    document.getElementById("toasts")?.append(message);
    setTimeout(() => message.remove(), tone === "bad" ? 2 * TOAST_MS : TOAST_MS);
}

/**
 * It cannot be pressed again while `action` runs, and shows what that throws.
 * @param {string} label
 * @param {() => unknown} action
 * @param {string} style Any of "primary", "danger" and "small".
 */
export function button(label, action, style = "") {
    const made = element("button", { type: "button", class: `button ${style}` }, label);
    made.addEventListener("click", async () => {
        if (made.ariaBusy) {
            return;
        }
        try {
            const work = action();
            made.ariaBusy = work instanceof Promise ? "true" : null;
            await work;
        } catch (error) {
            if (!hasCode(error, "canceled") && !hasCode(error, "unauthenticated")) {
                toast(explain(error), "bad");
            }
        } finally {
            made.ariaBusy = null;
        }
    });
    return made;
}

/**
 * Opens a modal dialog, which is removed when it closes.
 * @param {string} title
 * @param {Content[]} content
 */
export function dialog(title, ...content) {
    const id = newId();
    /** @type {HTMLDialogElement} */
    const made = element(
        "dialog",
        { "aria-labelledby": id, onclose: () => made.remove() },
        element("h2", { id }, title),
        ...content,
    );
    document.body.append(made);
    made.showModal();
    return made;
}

/**
 * Has the browser save a file.
 * @param {string} name
 * @param {BlobPart[]} parts
 */
export function download(name, parts) {
    const url = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
    element("a", { href: url, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(url), TOAST_MS);
}
