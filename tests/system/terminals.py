"""A pseudo-terminal that a test types on and reads."""

import fcntl
import os
import re
import termios

from clusters import HYDRACTL
from support import program, wait_for


class Terminal:
    """A terminal on which hydractl is the foreground process."""

    def __init__(self, spawn):
        self.spawn = spawn
        self.keyboard, self.device = os.openpty()
        os.set_blocking(self.keyboard, False)
        self.resize(30, 100)
        self.original_modes = termios.tcgetattr(self.device)
        self.unread = b""

    def start(self, *words):
        self.process = self.spawn(
            [program(HYDRACTL), *words], stdin=self.device, stdout=self.device, stderr=self.device,
            env={**os.environ, "TERM": "xterm"}, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.keyboard, (rows, columns))

    def type(self, text):
        os.write(self.keyboard, text.encode())

    def read(self):
        try:
            self.unread += os.read(self.keyboard, 1 << 16)
        except BlockingIOError:
            pass
        return self.unread

    def expect(self, pattern):
        """Waits for output that matches, and returns the match."""
        found = wait_for(lambda: re.search(pattern.encode(), self.read(), re.S), repr(pattern))
        self.unread = self.unread[found.end():]
        return found

    def wait(self):
        wait_for(lambda: self.read() is not None and self.process.poll() is not None, "the exit")
        assert termios.tcgetattr(self.device) == self.original_modes
        return self.process.returncode
