// Choosing files, and putting them in the manager's storage.
import { toBase64 } from "../../lib/bytes.js";
import { element, fill } from "../../lib/dom.js";
import { formatSize } from "../../lib/format.js";
import { field, input } from "../../lib/forms.js";
import { call } from "../../lib/rpc.js";
import { button, meter, row, stack, table } from "../../lib/widgets.js";

const PIECE_BYTES = 2 * 1024 * 1024;
const MOST_BYTES = 1024 * 1024 * 1024;
const MOST_FILES = 1000;

/** A browser does not tell a file's permissions, so programs are known by how they start. */
const PROGRAM_STARTS = ["#!", "\x7fELF"];
const START_BYTES = 4;

/** @param {File} file */
async function readPiece(file, start = 0, sizeBytes = PIECE_BYTES) {
    try {
        return new Uint8Array(await file.slice(start, start + sizeBytes).arrayBuffer());
    } catch {
        throw new Error(`cannot read ${file.name}: if it has changed, choose it again`);
    }
}

/** @param {File} file */
async function isProgram(file) {
    const start = new TextDecoder().decode(await readPiece(file, 0, START_BYTES));
    return PROGRAM_STARTS.some((each) => start.startsWith(each));
}

export class FileChooser {
    /** @type {Map<string, File>} */
    #files = new Map();
    /** @type {WeakMap<File, string[]>} The digests so far, so that a second try sends only the rest. */
    #sentPieces = new WeakMap();
    #list = element("div");
    #command;
    progress = element("div");

    /**
     * @param {string} hint
     * @param {string} command The one that can send more than the portal does.
     */
    constructor(hint, command) {
        this.#command = command;
        const picker = input({ type: "file", multiple: true });
        picker.addEventListener("change", () => {
            [...(picker.files ?? [])].forEach((file) => this.#files.set(file.name, file));
            picker.value = "";
            this.#showList();
        });
        this.element = stack(field("Files", picker, hint), this.#list);
    }

    get files() {
        return [...this.#files.values()];
    }

    #showList() {
        const remove = (/** @type {File} */ { name }) => {
            this.#files.delete(name);
            this.#showList();
        };
        const list = table(
            [
                { title: "File", cell: ({ name }) => element("span", { class: "clipped" }, name) },
                { title: "Size", cell: ({ size }) => formatSize(size), isNumber: true },
                {
                    title: "",
                    cell: (file) => button("Remove", () => remove(file), "small"),
                    isNumber: true,
                },
            ],
            this.files,
        );
        fill(this.#list, this.#files.size > 0 && list);
    }

    /**
     * @param {File} file
     * @param {(sentBytes: number) => void} onProgress
     * @param {AbortSignal} signal
     */
    async #send(file, onProgress, signal) {
        const pieces = this.#sentPieces.get(file) ?? [];
        this.#sentPieces.set(file, pieces);
        for (let start = pieces.length * PIECE_BYTES; start < file.size; start += PIECE_BYTES) {
            onProgress(start);
            const data = toBase64(await readPiece(file, start));
            pieces.push((await call("Portal/PutPiece", { data }, signal)).digest);
        }
        return { name: file.name, pieces, isExecutable: await isProgram(file) };
    }

    /**
     * Uploads the files, and gives their archive's digest.
     * @param {AbortSignal} signal
     * @param {File[]} extras To go with those that the user chose.
     * @returns {Promise<string>}
     */
    async upload(signal, extras = []) {
        const chosen = [...this.files, ...extras];
        const totalBytes = chosen.reduce((sum, { size }) => sum + size, 0);
        if (chosen.length > MOST_FILES || totalBytes > MOST_BYTES) {
            throw new Error(
                `the portal takes up to ${MOST_FILES} files and ${formatSize(MOST_BYTES)}: send more with "${this.#command}"`,
            );
        }
        let doneBytes = 0;
        const onProgress = (/** @type {number} */ sentBytes) => {
            const text = `Uploaded ${formatSize(doneBytes + sentBytes)} of ${formatSize(totalBytes)}`;
            fill(this.progress, row(meter(doneBytes + sentBytes, totalBytes, text), text));
        };
        try {
            const files = [];
            for (const file of chosen) {
                files.push(await this.#send(file, onProgress, signal));
                doneBytes += file.size;
            }
            onProgress(0);
            return (await call("Portal/PackFiles", { files }, signal)).digest;
        } finally {
            fill(this.progress);
        }
    }
}
