// Forms that change the cluster's settings.
import { formatDuration, parseDuration } from "./format.js";
import { form, input } from "./forms.js";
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
