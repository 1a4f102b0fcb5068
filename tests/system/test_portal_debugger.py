"""The portal's debugger, in a real browser."""

from accounts import Member, job_info, wait_until_ended
from clusters import hydractl
from debug_runs import SAMPLES, line_of, lines_of, run_processes, two_nodes  # noqa: F401
from processes import wait_until_gone
from support import wait_for


def start(browser, file, ranks, command="./program"):
    browser.visit("/debug")
    browser.fill("Files", file)
    browser.fill("Ranks", ranks)
    browser.fill("Command", command)
    browser.click("Build and start")


def press(browser, label):
    browser.use("button:enabled:not([aria-busy])", label, lambda found: found.click())


def start_and_run(browser, sample, ranks, *command):
    start(browser, SAMPLES / sample, ranks, *command)
    browser.wait_for(f"Ranks 0-{ranks - 1}: paused in main")
    press(browser, "Run")


def text_of(browser, selector):
    return browser.driver.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map((each) => each.innerText"
        " ?? each.textContent).join('\\n')", selector)


def wait_for_text(browser, selector, *texts):
    wait_for(lambda: all(text in text_of(browser, selector) for text in texts), f"{texts}")


def colours(browser):
    return [square.value_of_css_property("background-color")
            for square in browser.all(".rank-grid button")]


def test_a_program_is_uploaded_stopped_read_stepped_and_run_to_its_end(browser):
    line = line_of("ring.c", "int token = 0")
    start(browser, SAMPLES / "ring.c", 4)
    browser.wait_for("Ranks 0-3: paused in main")
    browser.wait_for("A token goes once around the ranks")
    browser.click(f"Breakpoint at line {line}")
    wait_for(lambda: browser.all(".source [aria-pressed=true]"), "the breakpoint's mark")
    press(browser, "Run")
    browser.wait_for(f"Ranks 0-3: at a breakpoint in main at ring.c:{line}")
    assert len(set(colours(browser))) == 1

    # The page turns to the first rank that it sees stop, which may be any.
    wait_for(lambda: any(f"Rank {rank}" in text_of(browser, "h3")
                         and f"share\t{share}\n" in text_of(browser, ".variables")
                         for rank, share in enumerate([1, 4, 9, 16])), "a rank's variables")
    browser.click("share")
    browser.wait_for("0\t1\n1\t4\n2\t9\n3\t16")

    browser.click("Rank 2")
    wait_for_text(browser, ".variables", "share\t9")
    press(browser, "Next")
    browser.wait_for(f"Rank 2: paused in main at ring.c:{line + 1}")
    browser.wait_for(f"Ranks 0-1,3: at a breakpoint in main at ring.c:{line}")
    wait_for_text(browser, ".stack-tree", f"0-1,3\nmain at ring.c:{line}")
    first, second, third, fourth = colours(browser)
    assert first == second == fourth != third
    browser.choose("What to show", "Registers")
    wait_for_text(browser, ".variables", "sp\t0x")

    browser.click("All")
    press(browser, "Run")
    browser.wait_for("The program ran to its end")
    browser.wait_for("0: the token came back as 30")
    wait_for_text(browser, ".graph .flow title", "0 to 1: 1 message, 4 B", "3 to 0: 1 message")
    assert job_info("last")["state"] == "SUCCEEDED"

    browser.click("Start again")
    browser.wait_for("Debugging job 2")
    browser.wait_for("Ranks 0-3: paused in main")


def test_a_deadlock_names_both_ranks_and_lines_and_ending_it_leaves_nothing(browser, cluster):
    odd, even = lines_of("deadlock.c", "MPI_Recv(")
    start_and_run(browser, "deadlock.c", 2)
    browser.wait_for(f"rank 0 waits in MPI_Recv at deadlock.c:{even} for rank 1")
    browser.wait_for(f"rank 1 waits in MPI_Recv at deadlock.c:{odd} for rank 0")
    wait_for_text(browser, ".graph .awaits title", "0 waits for 1", "1 waits for 0")
    wait_for_text(browser, ".messages", "Pending", "0\tMPI_Recv\t1\t0")
    processes = run_processes(cluster)
    assert len(processes) == 4
    browser.click("End the run")
    browser.wait_for("The run has ended")
    wait_until_gone(processes)


def test_a_crash_shows_that_ranks_stack_and_variables(browser):
    start_and_run(browser, "crash.c", 3)
    browser.wait_for("Rank 1: crashed (SIGSEGV")
    calling = f"main at crash.c:{line_of('crash.c', '= weigh(')}"
    wait_for_text(browser, ".stack-tree", f"1\n{calling}",
                  f"1\nweigh at crash.c:{line_of('crash.c', '*weight * rank')}")
    wait_for_text(browser, ".source .bad", "return *weight * rank")
    wait_for_text(browser, ".variables", "weight\t0x0")
    browser.click(calling)
    wait_for_text(browser, ".variables", "argc\t1")


def test_a_slow_program_waits_without_a_deadlock(browser):
    start_and_run(browser, "slow.c", 3, "./program '5'")
    browser.wait_for("Ranks 1-2: waiting (in MPI_Recv)")

    def has_ended():
        text = browser.text()
        assert "Deadlock" not in text
        return "The program ran to its end" in text

    wait_for(has_ended, "the program to end")


def test_a_user_debugs_an_earlier_unit_whose_text_stays_text(cluster, blank_browser, tmp_path):
    browser, ada = blank_browser, Member(cluster, "ada")
    markup = "<img src=x onerror=alert(1)>"
    (tmp_path / "unit").mkdir()
    (tmp_path / "unit/deploy.sh").write_text("#!/bin/sh\nmpicc.mpich -g -o marked *.c\n")
    (tmp_path / "unit/<b>.c").write_text(
        f"#include <stdio.h>\n/* {markup} */\nint main(int argc, char **argv) {{\n"
        "    return puts(argv[argc - 1]) < 0;\n}\n")
    ada.run("submit", "--wait", "--name", "first", "--unit", tmp_path / "unit", "--", "./marked",
            markup)
    browser.log_in(*ada.flags)
    browser.visit("/debug")
    browser.choose("Program", "The unit of job 1: first")
    wait_for(lambda: markup in browser.all("input.code")[0].get_attribute("value"), "the command")
    browser.fill("Ranks", 2)
    browser.click("Build and start")
    browser.wait_for(f"/* {markup} */")
    browser.wait_for("Ranks 0-1: paused in main at <b>.c:4")
    browser.fill("Expression", "argv[1]")
    browser.click("Evaluate")
    browser.wait_for(f'"{markup}"')
    press(browser, "Run")
    browser.wait_for(f"1: {markup}")
    assert not browser.all("main img, main b")
    assert wait_until_ended("2")["state"] == "SUCCEEDED"


def test_a_program_that_does_not_build_shows_the_compilers_words(browser, tmp_path):
    (tmp_path / "broken.c").write_text("int main(void) { return missing; }\n")
    start(browser, tmp_path / "broken.c", 2)
    browser.wait_for("broken.c:1")
    assert hydractl("job", "wait", expect=1).stderr
    browser.visit("/debug/0")
    browser.wait_for("There is no job 0")
