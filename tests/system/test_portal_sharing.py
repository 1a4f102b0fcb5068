"""The portal's reservations, usage and administration, in a real browser."""

import csv
import time

from clusters import call, hydractl, listing
from support import wait_for

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def add_people():
    for name in ("ada", "bob"):
        hydractl("user", "add", name)
    call("People/SaveProject",
         {"name": "optics", "owner": "ada", "addedMembers": ["bob"], "isNew": True})


def log_in_as(browser, name, directory):
    (directory / name).write_text(hydractl("token", "--role", "user", "--name", name).stdout)
    browser.log_in("--token-file", directory / name)


def test_a_user_makes_a_reservation_and_cancels_it(browser, tmp_path):
    add_people()
    hydractl("reserve", "--cpus", 1, "--start", "+5h", "--duration", "2h", "--name", "secret")
    log_in_as(browser, "bob", tmp_path)
    browser.visit("/reservations")
    browser.click("New reservation")
    browser.fill("Name", MARKUP)
    browser.fill("CPUs", 3)
    browser.fill("Length", "90m")
    browser.click("Reserve")
    browser.wait_for("50% of the cluster")
    browser.fill("CPUs", 2)
    browser.click("Reserve")
    browser.wait_for(MARKUP)

    made = listing("reservation", "list")["reservations"][0]
    assert (made["user"], made["cpus"], made["name"]) == ("bob", 2, MARKUP)
    assert int(made["endMs"]) <= time.time() * 1000 + 150 * 60_000
    assert len(browser.all(".timeline .bar")) == 2 and len(browser.all(".bar.own")) == 1
    assert "secret" not in browser.text() and not browser.all("main img, main b")

    browser.click("Cancel")
    browser.click("Cancel the reservation")
    browser.wait_until_gone(MARKUP)
    assert len(listing("reservation", "list")["reservations"]) == 1


def test_an_administrator_sets_a_project_up(browser):
    browser.visit("/users")
    for name in ("ada", "bob"):
        browser.click("New user")
        browser.fill("User name", name)
        browser.fill("Full name", MARKUP)
        browser.click("Save user")
        browser.wait_for(f"Saved {name}.")
    browser.wait_for("SaveUser")
    assert MARKUP in browser.text() and not browser.all("main img")

    browser.visit("/costs")
    browser.click("New cost structure")
    browser.fill("Name", "student")
    browser.fill("Normal rate", "0.25")
    browser.click("Save rates")
    browser.wait_for("0.25")

    browser.visit("/projects")
    browser.click("New project")
    browser.fill("Name", "optics")
    browser.choose("Owner", "ada")
    browser.fill("Members", "bob")
    browser.click("Add project")
    browser.choose("Cost structure", "student")
    for label, percent in [("Shared, %", 40), ("ada, %", 75), ("bob, %", 25)]:
        browser.fill(label, percent)
    browser.click("Open an account")
    browser.click("Deposit")
    browser.fill("Units", 100)
    browser.click("Make the deposit")
    browser.wait_for("Deposited 100 units.")

    account, = call("Accounting/ListAccounts", {})[0]["accounts"]
    assert (account["cost"], account["sharedMicrounits"]) == ("student", "40000000")
    assert {each["user"]: each["balanceMicrounits"] for each in account["members"]} == {
        "ada": "45000000", "bob": "15000000"}


def test_an_owner_edits_a_project_and_exports_its_usage(browser, tmp_path):
    add_people()
    hydractl("user", "add", "eve")
    call("Accounting/Deposit", {"project": "optics", "microunits": 10**9})
    log_in_as(browser, "ada", tmp_path)
    hydractl("--token-file", tmp_path / "ada", "submit", "--wait", "--name", "=1+1", "--", "true")
    browser.visit("/projects")
    browser.click("optics")
    browser.fill("Description", MARKUP)
    browser.fill("Members", "eve, nobody")
    browser.click("Save project")
    browser.wait_for("nobody")
    wait_for(lambda: browser.all("main [role=alert]"), "the refusal")
    browser.fill("Members", "eve")
    browser.click("Save project")
    browser.wait_for(MARKUP)
    project, = listing("project", "list")["projects"]
    assert (project["description"], project["members"]) == (MARKUP, ["eve"])

    browser.visit("/usage")
    browser.wait_for("All shared")
    browser.click("jobs.csv")
    exported = browser.downloads / "jobs.csv"
    wait_for(lambda: exported.exists() and exported.stat().st_size, "the download")
    rows = list(csv.reader(exported.read_text().splitlines()))
    assert len(rows) == 2 and "ada" in rows[1] and "=1+1" not in rows[1]


def test_scheduling_changes_reach_the_manager(browser):
    def save(button, is_saved):
        browser.click(button)
        wait_for(is_saved, f"{button} to take effect")
        browser.visit("/scheduling")

    def rules():
        return call("Placement/GetRules", {})[0]

    browser.visit("/scheduling")
    browser.choose("Profile", "Power")
    browser.choose("Load", "4")
    save("Save policy", lambda: rules()["policy"]["profile"] == "POWER")
    assert "load=4 memory=1 network=1 power=5" in hydractl("policy", "show").stdout

    browser.click("New class")
    browser.fill("Name", "big")
    browser.choose("Characteristic", "Memory")
    browser.fill("Range or words", "16G-")
    browser.fill("Its nodes", "node1")
    save("Save class", lambda: rules().get("classes"))
    assert hydractl("class", "list").stdout.split()[5:9] == ["big", "mem=16G-", "-", "node1"]

    browser.fill("Longest", "8h")
    save("Save limits", lambda: listing("reservation", "limits")["longestMs"] == "28800000")
    browser.fill("Subgroups", "large 48G\nsmall 0B")
    save("Save subgroups", lambda: len(rules()["subgroups"]) == 2)
    browser.fill("Paths to read", "/srv/data")
    save("Save sandbox", lambda: "/srv/data" in hydractl("settings", "--json").stdout)
    browser.click("Require a project")
    save("Save rules", lambda: call("Accounting/GetSiteRules", {})[0]["requiresProject"])


def test_a_member_of_several_projects_chooses_which_pays(browser, tmp_path):
    add_people()
    hydractl("project", "add", "radio", "--add", "bob")
    log_in_as(browser, "bob", tmp_path)
    browser.visit("/submit")
    browser.fill("Script", "true")
    browser.click("Submit")
    assert len(browser.all("select:invalid")) == 1
    browser.choose("Project", "radio")
    browser.click("Submit")
    browser.wait_for("Job 1")
    assert [job["project"] for job in listing("job", "list")["jobs"]] == ["radio"]


def test_an_owner_sets_the_shared_part_but_not_the_fair_share(browser, tmp_path):
    add_people()
    hydractl("account", "deposit", "optics", 100)
    log_in_as(browser, "ada", tmp_path)
    browser.visit("/projects/optics")
    browser.fill("Shared, %", 40)
    locked, free = (browser.all(f"main input[type=number]:{state}")[0]
                    for state in ("disabled", "enabled"))
    assert (locked.value_of_css_property("background-color")
            != free.value_of_css_property("background-color"))
    browser.fill("bob, %", 100)
    browser.click("Save terms")
    browser.wait_for("Saved the terms")
    assert listing("account", "list")["accounts"][0]["sharedMicrounits"] == "40000000"


def test_a_length_takes_the_units_that_hydractl_does(browser):
    browser.visit("/submit")
    browser.fill("Script", "true")
    browser.fill("Time limit", "1w 10min")
    browser.click("Submit")
    browser.wait_for("Job 1")
    limit_ms = listing("job", "info", 1)["spec"]["process"]["timeoutMs"]
    assert int(limit_ms) == (7 * 24 * 60 + 10) * 60_000
