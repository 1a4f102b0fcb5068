"""The portal in headless Chromium."""

import hashlib
import random
import signal
import tarfile

from selenium.webdriver.common.keys import Keys

from clusters import hydractl, listing
from labs import CHIP
from processes import wait_until_gone
from support import wait_for, wait_for_lines

MARKUP = "<img src=x onerror=alert(1)><b id=bold>&amp;</b><script>alert(2)</script>"
PASSWORD = "correct horse"


def assert_no_markup(browser):
    assert not browser.all("main img, main script, #bold")


def log_in_with(browser, password):
    browser.fill("User", "ada")
    browser.fill("Password", password + Keys.ENTER)


def downloaded(browser, name):
    file = browser.downloads / name
    wait_for(lambda: file.exists() and file.stat().st_size > 0, f"{name} to be downloaded")
    return file


def test_a_job_with_files_is_submitted_watched_and_fetched(browser, tmp_path):
    data = random.Random(1).randbytes(2 * 2**20 + 1000)
    long_name = "é" * 60 + ".txt"
    (tmp_path / "data set.bin").write_bytes(data)
    (tmp_path / "empty").touch()
    (tmp_path / "tool").write_text(f"#!/bin/sh\necho '{MARKUP}'\n")
    browser.click("Submit a job")
    browser.fill("Name", MARKUP)
    browser.fill("Script", "./tool; cat empty 'data set.bin' | sha256sum\n"
                           f"until [ -e {tmp_path}/go ]; do sleep 0.02; done\n"
                           f"mkdir out; cp data* out/copy; echo kept >out/{long_name}; echo ended")
    browser.fill("Files", "\n".join(str(tmp_path / name)
                                    for name in ["data set.bin", "empty", "tool"]))
    browser.fill("Files to keep", "out")
    browser.fill("Memory", "plenty")
    browser.click("Submit")
    browser.wait_for('"plenty" is not a size')
    browser.fill("Memory", "256M")
    browser.click("Submit")

    browser.wait_for(f"{MARKUP}\n{hashlib.sha256(data).hexdigest()}")
    assert browser.all("h1")[0].text == MARKUP
    assert_no_markup(browser)
    job = listing("job", "info", 1)
    assert job["state"] == "ACTIVE"
    assert job["spec"]["requirements"]["memoryBytes"] == str(256 * 2**20)
    (tmp_path / "go").touch()
    browser.wait_for("-\nended")

    browser.click("Files")
    browser.wait_for(f"out/{long_name}")
    browser.click("Save")
    assert downloaded(browser, "copy").read_bytes() == data
    browser.click("Save all as .tar")
    with tarfile.open(downloaded(browser, "job-1-task-1.tar")) as archive:
        assert archive.extractfile(f"out/{long_name}").read() == b"kept\n"
    browser.click("Close")
    browser.click("Output")
    assert downloaded(browser, "job-1-task-1-output.txt").read_text().endswith("-\nended\n")
    browser.click("All jobs")
    browser.wait_for("Newest first")
    browser.wait_for(MARKUP)
    assert_no_markup(browser)


def test_a_waiting_job_is_explained_cancelled_and_retried(browser, tmp_path):
    hydractl("drain", "node[1-3]")
    (tmp_path / "deploy.sh").write_text("echo built >greeting")
    browser.click("Submit a job")
    browser.fill("Script", "echo $(cat greeting) for {}")
    browser.choose("Tasks", "One for each line")
    browser.fill("Lines", "ada\n$(bob)")
    browser.fill("Files", tmp_path / "deploy.sh")
    browser.click("Submit")
    browser.wait_for("Why it waits")
    browser.wait_for("drained")
    browser.click("Cancel")
    browser.click("Cancel the job")
    browser.wait_for("Cancelled")
    hydractl("resume", "node[1-3]")
    browser.click("Retry")
    browser.wait_for("Task 1\nbuilt for ada\nTask 2\nbuilt for $(bob)")
    browser.visit("/jobs/99")
    browser.wait_for("no job 99")


def test_output_carries_on_after_the_manager_restarts(browser, cluster, tmp_path):
    hydractl("submit", "--array", "1-2", "--shell",
             "until [ {} = 1 -o -e go ]; do sleep 0.02; done; echo part {}", cwd=tmp_path)
    browser.visit("/jobs/1")
    browser.wait_for("part 1")
    cluster.kill("manager")
    browser.wait_for("This page is out of date")
    hydractl("up")
    (tmp_path / "go").touch()
    browser.wait_for("part 2")
    browser.wait_until_gone("This page is out of date")
    assert browser.all(".output")[0].text == "Task 1\npart 1\nTask 2\npart 2"


def test_passwords_links_and_a_session_that_ends(browser):
    used_link = browser.log_in()
    assert "login=" not in browser.driver.current_url
    browser.click("Log out")
    browser.wait_for("No password?")
    browser.open(used_link)
    browser.wait_for("That link has been used")

    hydractl("user", "add", "ada", "--password", input=PASSWORD)
    log_in_with(browser, "wrong password")
    wait_for(lambda: browser.all("[role=alert]"), "the refusal")
    log_in_with(browser, PASSWORD)
    browser.click("ada")
    assert "Shell" not in browser.text()
    browser.fill("Present password", PASSWORD)
    browser.fill("New password", "battery staple")
    browser.fill("New password again", "battery staple")
    browser.click("Change password")
    wait_for(lambda: browser.driver.execute_script(
        "return !document.querySelector('[type=password]').value"), "the form to be emptied")

    browser.visit("/submit")
    browser.fill("Script", "echo typed before")
    browser.driver.delete_all_cookies()
    browser.click("Submit")
    browser.wait_for("Your session has ended")
    log_in_with(browser, "battery staple")
    browser.wait_until_gone("Your session has ended")
    browser.click("Submit")
    browser.wait_for("Job 1")
    assert listing("job", "info", 1)["command"] == "echo typed before"
    browser.visit("/shell")
    browser.wait_for("for administrators")


def test_sensors_are_charted_and_graded(lab, blank_browser):
    browser = blank_browser
    browser.log_in()
    browser.wait_for("No node has joined yet")
    for name, degrees in ("cool", 41), ("hot", 87):
        lab.add(name, {CHIP + "name": "coretemp\n", CHIP + "temp1_input": f"{degrees}000\n"})
        lab.wait_for_report(name, temperatureCelsius=degrees)
    browser.visit("/")
    browser.wait_for("hot 87 °C")
    browser.wait_for("None of these nodes has reported its power")
    browser.click("Nodes")
    browser.wait_for("A\n41 °C")
    browser.wait_for("E\n87 °C")
    browser.click("hot")
    browser.click("Drain")
    browser.fill("Reason", MARKUP + Keys.ENTER)
    browser.wait_for(f"Drained {MARKUP}")
    assert_no_markup(browser)
    assert lab.nodes()["hot"]["drainReason"] == MARKUP


def test_a_node_that_waits_to_restart_is_shown(lab, blank_browser, tmp_path):
    browser = blank_browser
    node = lab.add("old", {})
    hydractl("submit", "--shell",
             f"echo >{tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep 0.05; done")
    wait_for_lines(tmp_path / "began", 1)
    node.send_signal(signal.SIGUSR2)
    browser.log_in()
    browser.wait_for("to restart when the work there is done: old")
    browser.click("Nodes")
    browser.wait_for("Restarting")
    (tmp_path / "go").touch()
    browser.wait_until_gone("Restarting")


def test_the_shell_gathers_output_and_stops_commands(browser, tmp_path):
    browser.click("Shell")
    browser.fill("Command", f"echo '{MARKUP}'; [ $HYDRA_NODE != node2 ]" + Keys.ENTER)
    browser.wait_for("Succeeded on 2 of 3 nodes")
    browser.wait_for("node1, node3")
    assert [view.text for view in browser.all(".output")] == [MARKUP, MARKUP]
    assert_no_markup(browser)

    browser.fill("Nodes", "node[1-2]")
    browser.fill("Command", f"echo $$ >>{tmp_path}/pids; exec sleep 600" + Keys.ENTER)
    pids = wait_for_lines(tmp_path / "pids", 2)
    browser.click("Stop")
    wait_until_gone(pids)


def test_methods_are_described_and_called(browser):
    hydractl("submit", "--wait", "--", "echo", "abc")
    browser.click("RPC methods")
    browser.click("WatchJob")
    browser.click("Show WatchPlace")
    browser.wait_for("// How far a watch has come.")
    browser.fill("Request", '{"job": 1}')
    browser.click("Call")
    browser.wait_for("INVALID_ARGUMENT")
    browser.fill("Request", '{"jobId": 1}')
    browser.click("Call")
    browser.wait_for('"output": "YWJjCg=="')
    browser.click("PutArchives")
    browser.wait_for("hydractl call manager hydra.v1.Storage/PutArchives")
