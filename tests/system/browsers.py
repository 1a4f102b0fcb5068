"""Headless Chromium, driven as a person would: by the labels and the text on the page."""

import os
import re
import shutil

from selenium import webdriver
from selenium.common.exceptions import (ElementNotInteractableException,
                                        StaleElementReferenceException)
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select

from clusters import hydractl
from support import wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--disable-dev-shm-usage", "--lang=en-US", "--window-size=1280,900",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

# Without these it starts new processes for each visit.
FLAGS += ["--in-process-gpu", "--disable-software-rasterizer", "--disable-extensions",
          "--disable-site-isolation-trials", "--disable-features=BackForwardCache,RenderDocument,"
          "ProactivelySwapBrowsingInstance,SpareRendererForSitePerProcess"]

# Chromium also logs each call that the manager refuses, or is not there to answer.
FAILED_CALL = re.compile(r"/hydra\.v1\.|net::ERR_")

# An open dialog hides the rest of the page.
FIND = """
    const [selector, text] = arguments;
    const scope = [...document.querySelectorAll("dialog[open]")].pop() ?? document;
    const matches = (each) => (each.ariaLabel ?? each.textContent).trim() === text;
    const found = [...scope.querySelectorAll(selector)].filter(matches)
        .map((each) => each.control ?? each).filter((each) => each.checkVisibility());
    return found.find((each) => each.closest("main")) ?? found[0];
"""

SELECT_ALL = """
    const [control] = arguments;
    control.focus();
    control.select();
    return control.type;
"""


def find_program(name):
    found = shutil.which(name)
    assert found, f"{name} is not on PATH: tools/test installs it"
    return found


class Browser:
    def __init__(self, directory):
        self.downloads = directory / "downloads"
        self.origin = None
        options = webdriver.ChromeOptions()
        options.binary_location = find_program("chromium")
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.add_argument(f"--user-data-dir={directory / 'profile'}")
        options.add_experimental_option("prefs",
                                        {"download.default_directory": str(self.downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        options.ignore_local_proxy_environment_variables()
        self.driver = webdriver.Chrome(service=Service(find_program("chromedriver")),
                                       options=options)

    def log_in(self, *flags):
        """Opens the link that `hydractl portal` prints, and returns it."""
        link = hydractl("portal", *flags).stdout.strip()
        self.open(link)
        self.wait_for("Log out")
        return link

    def open(self, url):
        self.origin = "/".join(url.split("/")[:3])
        self.driver.get("about:blank")
        self.driver.get(url)

    def visit(self, path):
        """Loads the page afresh, so that nothing of the last one can be mistaken for it."""
        self.open(f"{self.origin}/#{path}")
        wait_for(lambda: self.all("main h1, main .empty"), f"the page at {path}")

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self):
        return self.driver.execute_script("return document.body?.innerText ?? ''")

    def wait_for(self, text):
        try:
            wait_for(lambda: text in self.text(), repr(text))
        except AssertionError as error:
            raise AssertionError(f"{error}, on this page:\n{self.text()}") from None

    def wait_until_gone(self, text):
        wait_for(lambda: text not in self.text(), f"{text!r} to go")

    def use(self, selector, text, action):
        """A live page may replace the element between finding it and using it."""
        def attempt():
            try:
                found = self.driver.execute_script(FIND, selector, text)
                return found and (action(found) or True)
            except (StaleElementReferenceException, ElementNotInteractableException):
                return False

        wait_for(attempt, f"the control {text!r}")

    def click(self, text):
        """Presses the button, link, summary or checkbox that has exactly this text.

        It uses the keyboard, since a live page may move under the pointer.
        """
        def press(found):
            found.send_keys(Keys.SPACE if found.tag_name == "input" else Keys.ENTER)

        self.use("button:not([aria-busy]), a, summary, label", text, press)

    def fill(self, label, text):
        """It pastes, since each key costs Chromium a frame. `text` may end with Keys.ENTER."""
        def retype(control):
            if self.driver.execute_script(SELECT_ALL, control) == "file":
                return control.send_keys(str(text))
            self.driver.execute_cdp_cmd("Input.insertText", {"text": str(text).rstrip(Keys.ENTER)})
            if str(text).endswith(Keys.ENTER):
                control.send_keys(Keys.ENTER)

        self.use("label, input, textarea", label, retype)

    def choose(self, label, option):
        self.use("label, select", label, lambda found: Select(found).select_by_visible_text(option))

    def screenshot(self, file):
        self.driver.save_screenshot(str(file))

    def take_errors(self):
        """Exceptions, breaches of the security policy and missing files."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE"
                and not (entry["source"] == "network" and FAILED_CALL.search(entry["message"]))]

    def close(self):
        self.driver.quit()
