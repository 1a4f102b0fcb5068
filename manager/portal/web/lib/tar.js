// Reading the GNU tar in which a task's output files come.

const BLOCK_BYTES = 512;
const NAME = { start: 0, end: 100 };
const SIZE = { start: 124, end: 136 };
const KIND = { start: 156, end: 157 };
const OCTAL = 8;
const FILE_KINDS = ["0", ""];

/** Its contents are the name of the next entry. */
const LONG_NAME_KIND = "L";

/**
 * @param {Uint8Array} bytes
 * @param {{start?: number, end?: number}} field
 */
function textIn(bytes, { start, end } = {}) {
    return new TextDecoder().decode(bytes.subarray(start, end)).split("\0", 1)[0];
}

/**
 * Its ordinary files. Directories and links are passed over.
 * @param {Uint8Array<ArrayBuffer>} tar
 */
export function listFiles(tar) {
    const files = [];
    let longName = "";
    for (let offset = 0; offset + BLOCK_BYTES <= tar.length && tar[offset] !== 0;) {
        const header = tar.subarray(offset, (offset += BLOCK_BYTES));
        const sizeBytes = parseInt(textIn(header, SIZE), OCTAL);
        if (!(sizeBytes >= 0 && offset + sizeBytes <= tar.length)) {
            throw new Error("the archive of output files is damaged");
        }
        const data = tar.subarray(offset, offset + sizeBytes);
        offset += Math.ceil(sizeBytes / BLOCK_BYTES) * BLOCK_BYTES;
        const kind = textIn(header, KIND);
        if (FILE_KINDS.includes(kind)) {
            files.push({ name: longName || textIn(header, NAME), data });
        }
        longName = kind === LONG_NAME_KIND ? textIn(data) : "";
    }
    return files;
}
