// Light or dark: as the system has it, unless this browser has been told otherwise.
import { select } from "./lib/forms.js";

const KEY = "hydra-theme";

/** A browser may be set to refuse storage. */
function storage() {
    try {
        return localStorage;
    } catch {
        return undefined;
    }
}

export function applyTheme(theme = storage()?.getItem(KEY) ?? "system") {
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
            storage()?.setItem(KEY, chooser.value);
        },
    });
    return chooser;
}
