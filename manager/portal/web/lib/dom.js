// Making elements. A string only ever becomes a text node, so nobody's text can become markup.

/** @typedef {Node | string | number | null | undefined | false} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Content What is empty or false is left out. */

/**
 * A function is a listener, as in `onclick`. True is an empty attribute, and false or undefined is
 * none. `style` is an object, since the content security policy forbids that attribute.
 * @typedef {string | number | boolean | undefined | ((event: any) => unknown)} Attribute
 * @typedef {Record<string, Attribute | Record<string, string>>} Attributes
 */

/** @param {Content[]} content */
function toNodes(content) {
    return content
        .flat(2)
        .filter((leaf) => leaf || leaf === 0)
        .map((leaf) => (leaf instanceof Node ? leaf : String(leaf)));
}

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} made
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
function furnish(made, attributes, content) {
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === "function") {
            made.addEventListener(name.slice("on".length), value);
        } else if (typeof value === "object") {
            Object.entries(value).forEach(([key, text]) => made.style.setProperty(key, text));
        } else if (value !== undefined && value !== false) {
            made.setAttribute(name, value === true ? "" : String(value));
        }
    }
    made.append(...toNodes(content));
    return made;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function element(tag, attributes = {}, ...content) {
    return furnish(document.createElement(tag), attributes, content);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function shape(tag, attributes = {}, ...content) {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    return furnish(made, attributes, content);
}

/** @param {Element} parent */
function controlsIn(parent) {
    return [...parent.querySelectorAll("a, button, input, select, summary, [tabindex]")];
}

/**
 * Replaces what is in `parent`. The keyboard's place survives if the same control is made again.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function fill(parent, ...content) {
    const focused = document.activeElement;
    const place = focused && parent.contains(focused) ? controlsIn(parent).indexOf(focused) : -1;
    parent.replaceChildren(...toNodes(content));
    if (focused && place >= 0) {
        const controls = controlsIn(parent);
        const twin = [controls[place], ...controls].find((each) => each?.isEqualNode(focused));
        if (twin instanceof HTMLElement || twin instanceof SVGElement) {
            twin.focus({ preventScroll: true });
        }
    }
}

/**
 * The same for what is redrawn on a timer. It leaves alone what looks the same, or is selected.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function update(parent, ...content) {
    const selection = getSelection();
    if (selection && !selection.isCollapsed && parent.contains(selection.anchorNode)) {
        return;
    }
    const fresh = [...element("div", {}, ...content).childNodes];
    const old = parent.childNodes;
    if (fresh.length !== old.length || fresh.some((node, i) => !node.isEqualNode(old[i]))) {
        fill(parent, fresh);
    }
}

let idCount = 0;

/** An id that no other element has. */
export function newId() {
    return `id-${++idCount}`;
}
