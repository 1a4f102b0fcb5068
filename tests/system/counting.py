"""A guest that counts until the test tells it to stop, for the tests of moves."""

import socket
import threading

from clusters import listing
from support import wait_for

# It prints its kernel's random boot id and then long lines, so its output outgrows a result's row.
# A move leaves nc waiting for ever, and its own -w covers only connecting.
SCRIPT = """
cat /proc/sys/kernel/random/boot_id
echo begun > written-before
count=0
until {{ timeout 5 nc 10.0.2.2 {port} </dev/null >answer; }} 2>/dev/null; grep -q stop answer; do
    count=$((count + 1))
    printf '%0999d\\n' $count
    usleep 50000
done
echo $count | cat written-before - > counted
echo finished >&2
"""


class Gate:
    """A loopback port, which a guest with a network finds at 10.0.2.2, and which says when to stop.
    """

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.script = SCRIPT.format(port=self.listener.getsockname()[1])
        self.answer = b"go on"
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def serve(self):
        while True:
            try:
                connection = self.listener.accept()[0]
            except OSError:
                return
            with connection:
                connection.send(self.answer, socket.MSG_NOSIGNAL)

    def open(self):
        self.answer = b"stop"

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()


def unbroken_count(output):
    """Checks that one boot printed 1, 2, 3 and so on, and returns how far it got."""
    lines = output.split("\n")[:-1]
    assert [int(line) for line in lines[1:]] == list(range(1, len(lines)))
    return max(len(lines) - 1, 0)


def wait_for_guest(list_as=listing, **fields):
    def find():
        return next((guest for guest in list_as("guests")["guests"]
                     if fields.items() <= guest.items()), None)

    return wait_for(find, f"a guest with {fields}")
