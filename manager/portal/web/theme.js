// Light or dark: as the system has it, unless this browser has been told otherwise.
import { select } from "./lib/forms.js";
import { recall, remember } from "./lib/storage.js";

export function applyTheme(theme = recall("theme") || "system") {
    document.documentElement.dataset.theme = theme;
}

export function themeChooser() {
    /** @type {[string, string][]} */
    const themes = [
        ["system", "System theme"],
        ["light", "Light theme"],
        ["dark", "Dark theme"],
    ];
    const chooser = select(themes, document.documentElement.dataset.theme, {
        "aria-label": "Theme",
        onchange() {
            applyTheme(chooser.value);
            remember("theme", chooser.value);
        },
    });
    return chooser;
}
