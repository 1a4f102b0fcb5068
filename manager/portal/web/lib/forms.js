// Labelled controls, and forms that show their own progress and errors.
import { element, fill, newId } from "./dom.js";
import { hasCode } from "./rpc.js";
import { button, dialog, explain, notice, row } from "./widgets.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {import("./dom.js").Attributes} Attributes */

/** @param {Attributes} attributes */
export function input(attributes = {}) {
    const plain = { type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
    return element("input", { ...plain, ...attributes });
}

/**
 * @param {number} min
 * @param {number} max
 * @param {string} placeholder What leaving it empty means.
 */
export function wholeNumber(min, max, placeholder) {
    return input({ type: "number", min, max, placeholder });
}

/** @param {Attributes} attributes */
export function textArea(attributes = {}, text = "") {
    return element("textarea", { rows: 3, spellcheck: "false", ...attributes }, text);
}

/**
 * @param {(string | [string, string])[]} choices Values, or values with their labels.
 * @param {string} [chosen]
 * @param {Attributes} attributes
 */
export function select(choices, chosen, attributes = {}) {
    const options = choices.map((choice) => {
        const [value, label] = typeof choice === "string" ? [choice, choice] : choice;
        return element("option", { value, selected: value === chosen }, label);
    });
    return element("select", attributes, options);
}

export function checkbox(isChecked = false) {
    return element("input", { type: "checkbox", checked: isChecked });
}

/**
 * A control with its label, and a hint below.
 * @param {string} label
 * @param {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} control
 * @param {Content} [hint]
 */
export function field(label, control, hint) {
    control.id ||= newId();
    const title = element("label", { for: control.id }, label);
    const help = hint ? element("small", { id: newId() }, hint) : null;
    if (help) {
        control.setAttribute("aria-describedby", help.id);
    }
    return control.type === "checkbox"
        ? element("div", { class: "field check" }, control, title, help)
        : element("div", { class: "field" }, title, control, help);
}

/** Fields in as many columns as fit. @param {Content[]} content */
export function fields(...content) {
    return element("div", { class: "fields" }, ...content);
}

/** Folded away, until one of its fields is invalid. @param {Content} content */
export function moreOptions(content) {
    const made = element("details", {}, element("summary", {}, "More options"), content);
    made.addEventListener("invalid", () => (made.open = true), { capture: true });
    return made;
}

/**
 * @typedef {object} FormOptions
 * @property {string} submit The button's label.
 * @property {() => unknown} onSubmit What it throws is shown, and what was typed stays.
 * @property {boolean} [isDangerous]
 * @property {Content} [actions] Beside the button.
 */

/**
 * @param {FormOptions} options
 * @param {Content[]} content
 */
export function form({ submit, onSubmit, isDangerous, actions }, ...content) {
    const problem = element("div");
    const style = isDangerous ? "button danger" : "button primary";
    const send = element("button", { type: "submit", class: style }, submit);

    /** @param {SubmitEvent} event */
    async function onsubmit(event) {
        event.preventDefault();
        if (send.ariaBusy) {
            return;
        }
        send.ariaBusy = "true";
        fill(problem);
        try {
            await onSubmit();
        } catch (error) {
            if (!hasCode(error, "canceled")) {
                fill(problem, notice(explain(error), "bad"));
                problem.scrollIntoView({ block: "nearest" });
            }
        } finally {
            send.ariaBusy = null;
        }
    }
    return element("form", { class: "stack", onsubmit }, ...content, problem, row(send, actions));
}

/**
 * A form in a dialog, which closes once `onSubmit` has succeeded. Without content but a sentence,
 * it asks for confirmation.
 * @param {string} title
 * @param {FormOptions} options
 * @param {Content[]} content
 */
export function formDialog(title, options, ...content) {
    async function onSubmit() {
        await options.onSubmit();
        opened.close();
    }
    const actions = row(
        options.actions,
        button("Close", () => opened.close()),
    );
    const opened = dialog(title, form({ ...options, onSubmit, actions }, ...content));
    return opened;
}
