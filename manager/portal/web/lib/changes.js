// Forms and dialogs that make one change to the cluster, and then refresh their page.
import { element } from "./dom.js";
import { formatDuration, parseDuration } from "./format.js";
import { form, formDialog, input } from "./forms.js";
import { call } from "./rpc.js";
import { toast } from "./widgets.js";

/** @typedef {import("./page.js").Page} Page */

/**
 * A form that sends one request.
 * @param {Page} page
 * @param {string} submit
 * @param {string} method
 * @param {() => object} makeRequest
 * @param {import("./dom.js").Content[]} content
 */
export function settingsForm(page, submit, method, makeRequest, ...content) {
    async function onSubmit() {
        await call(method, makeRequest());
        toast("Saved.");
        await page.refresh();
    }
    return form({ submit, onSubmit }, ...content);
}

/**
 * Asks before it sends a request that cannot be undone.
 * @param {Page} page
 * @param {{title: string, submit: string, effect: string}} words
 * @param {string} method
 * @param {object} request
 */
export function confirmChange(page, { title, submit, effect }, method, request) {
    async function onSubmit() {
        await call(method, request);
        await page.refresh();
    }
    formDialog(title, { submit, onSubmit, isDangerous: true }, element("p", {}, effect));
}

/**
 * An input for a length of time, whose `read` gives nothing unless it has been changed.
 * @param {string} durationMs
 * @param {import("./dom.js").Attributes} attributes
 */
export function durationInput(durationMs, attributes = { required: true }) {
    const control = input({
        value: +durationMs > 0 ? formatDuration(durationMs) : "",
        ...attributes,
    });
    const read = () =>
        control.value === control.defaultValue ? undefined : parseDuration(control.value);
    return { control, read };
}
