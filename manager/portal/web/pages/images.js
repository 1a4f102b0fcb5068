// The library of images from which guests start.
import { confirmChange } from "../lib/changes.js";
import { element } from "../lib/dom.js";
import { formatSize, formatTime } from "../lib/format.js";
import { field, formDialog, input } from "../lib/forms.js";
import { call } from "../lib/rpc.js";
import { badge, button, card, empty, heading, link, table, toast } from "../lib/widgets.js";
import { listImages, usableImages } from "./parts/guests.js";
import { FileChooser } from "./parts/uploads.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {import("./parts/guests.js").Image} Image */

const SETTINGS_FILE = "image.ini";
const DISK_FILES = ["disk.raw", "disk.qcow2"];
const IMAGE_FILES = [SETTINGS_FILE, "kernel", "initrd", ...DISK_FILES];
const MOST_SETTINGS_BYTES = 4096;
const WANTED = "image.ini, kernel, perhaps initrd, and either disk.raw or disk.qcow2";

/**
 * A node checks the files' contents before it starts a guest.
 * @param {File[]} files
 */
async function readArchitecture(files) {
    const names = files.map(({ name }) => name);
    const settings = files.find(({ name }) => name === SETTINGS_FILE);
    const isWhole =
        names.includes("kernel") &&
        names.filter((name) => DISK_FILES.includes(name)).length === 1 &&
        names.every((name) => IMAGE_FILES.includes(name));
    if (!settings || !isWhole) {
        throw new Error(`these files are not an image: choose ${WANTED}`);
    }
    const text = await settings.slice(0, MOST_SETTINGS_BYTES).text();
    const [, architecture] = /^[ \t]*architecture[ \t]*[=:][ \t]*(\w+)/m.exec(text) ?? [];
    if (!architecture) {
        throw new Error(`${SETTINGS_FILE} needs a line such as "architecture = x86_64"`);
    }
    return architecture;
}

/** @param {Page} page */
function add(page) {
    const name = input({ required: true, maxlength: 63 });
    const chooser = new FileChooser(`Choose ${WANTED}.`, "hydractl image add");
    const sending = new AbortController();

    async function onSubmit() {
        const architecture = await readArchitecture(chooser.files);
        const digest = await chooser.upload(sending.signal);
        await call("Images/AddImage", { name: name.value.trim(), digest, architecture });
        toast(`Added ${name.value}.`);
        await page.refresh();
    }
    const audience = page.user.isAdministrator ? "Everyone can use it." : "Only you can use it.";
    const opened = formDialog(
        "New image",
        { submit: "Upload", onSubmit },
        field("Name", name, audience),
        chooser.element,
        chooser.progress,
    );
    opened.addEventListener("close", () => sending.abort());
}

/**
 * @param {Page} page
 * @param {Image} image
 */
function remove(page, { name, user }) {
    const words = {
        title: `Remove ${name}?`,
        submit: "Remove the image",
        effect: "No new job can use it. One that has failed can still be retried.",
    };
    confirmChange(page, words, "Images/RemoveImage", { name, user });
}

/** @param {Page} page */
export async function render(page) {
    const images = await listImages(page.signal);
    const usable = usableImages(images, page.user);
    /** @param {Image} image */
    const actions = (image) => [
        usable.includes(image) && link("Run a job", `/submit?image=${image.name}`, "button small"),
        " ",
        (page.user.isAdministrator || image.user === page.user.name) &&
            button("Remove", () => remove(page, image), "small danger"),
    ];
    const command = element("code", {}, "tools/make-image");
    const listing = table(
        [
            { title: "Name", cell: ({ name }) => name },
            { title: "Architecture", cell: ({ architecture }) => architecture },
            { title: "Owner", cell: ({ user }) => user },
            {
                title: "For",
                cell: ({ isShared }) => (isShared ? badge("Everyone", "info") : badge("Its owner")),
            },
            { title: "Added", cell: ({ createdMs }) => formatTime(createdMs) },
            { title: "Size", cell: ({ sizeBytes }) => formatSize(sizeBytes), isNumber: true },
            { title: "", cell: actions, isNumber: true },
        ],
        images,
        empty("No images", [command, " builds a small one to upload."]),
    );
    return [
        heading(
            "Images",
            "The kernels and disks from which virtual machines start.",
            button("New image", () => add(page), "primary"),
        ),
        card("Library", listing),
    ];
}
