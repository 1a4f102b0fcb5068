// What a process has printed, as text that follows its own end.
import { fromBase64 } from "./bytes.js";
import { element } from "./dom.js";

const KEPT_CHARACTERS = 256 * 1024;
const KEPT_PIECES = 5000;

/** How near its end it must be scrolled in order to follow. */
const NEAR_END_PIXELS = 24;

// eslint-disable-next-line no-control-regex -- a terminal's colours and movements mean nothing here
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

export class OutputView {
    #decoders = { output: new TextDecoder(), error: new TextDecoder() };
    #characterCount = 0;
    #pieceCount = 0;
    #isAtLineStart = true;
    #isScrollDue = false;

    /** @param {string} label */
    constructor(label) {
        this.element = element("pre", {
            class: "output",
            tabindex: 0,
            role: "group",
            "aria-label": label,
        });
    }

    /** @param {{output?: string, errorOutput?: string}} piece In base64. */
    write({ output, errorOutput }) {
        const more = { stream: true };
        this.#add(this.#decoders.output.decode(fromBase64(output), more));
        this.#add(this.#decoders.error.decode(fromBase64(errorOutput), more), "error");
    }

    /** Whether nothing has been dropped from its start. */
    get isWhole() {
        return !this.element.classList.contains("shortened");
    }

    /** A line of the portal's own. @param {string} text */
    remark(text) {
        this.#add(`${this.#isAtLineStart ? "" : "\n"}${text}\n`, "remark");
    }

    /**
     * @param {string} text
     * @param {string} [style]
     */
    #add(text, style) {
        const shown = text.replace(TERMINAL_CODES, "");
        if (!shown) {
            return;
        }
        this.#followEnd();
        this.element.append(element("span", { class: style }, shown));
        this.#isAtLineStart = shown.endsWith("\n");
        this.#characterCount += shown.length;
        this.#pieceCount++;
        this.#dropOldest();
    }

    #dropOldest() {
        while (
            this.#pieceCount > 1 &&
            (this.#characterCount > KEPT_CHARACTERS || this.#pieceCount > KEPT_PIECES)
        ) {
            const oldest = /** @type {Element} */ (this.element.firstElementChild);
            this.#characterCount -= oldest.textContent.length;
            this.#pieceCount--;
            oldest.remove();
            this.element.classList.add("shortened");
        }
    }

    /** Measuring lays all of the text out, so it is done once for each frame. */
    #followEnd() {
        if (this.#isScrollDue) {
            return;
        }
        this.#isScrollDue = true;
        const { scrollTop, clientHeight, scrollHeight } = this.element;
        requestAnimationFrame(() => {
            this.#isScrollDue = false;
            if (scrollTop + clientHeight >= scrollHeight - NEAR_END_PIXELS) {
                this.element.scrollTop = this.element.scrollHeight;
            }
        });
    }
}
