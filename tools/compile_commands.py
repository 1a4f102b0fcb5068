"""Prints Bazel's compile commands as a compilation database, for clang-tidy and editors.

Run it in the root of the checkout: python3 tools/compile_commands.py >compile_commands.json
"""

import json
import os
import subprocess
import sys

QUERY = 'mnemonic("CppCompile", //...)'
GCC_ONLY_FLAGS = {"-fno-canonical-system-headers", "-Wno-free-nonheap-object",
                  "-Wunused-but-set-parameter"}


def for_clang(arguments: list[str]) -> list[str]:
    """Bazel passes our public headers as system ones, in which clang-tidy would report nothing."""
    result = [argument for argument in arguments if argument not in GCC_ONLY_FLAGS]
    for index, directory in enumerate(result[1:]):
        if result[index] == "-isystem" and not directory.startswith("bazel-out/"):
            result[index] = "-I"
    return [os.path.abspath(word) if word.startswith("bazel-out/") else word for word in result]


def main() -> None:
    answer = subprocess.run(["bazel", "aquery", "--noshow_progress", "--output=jsonproto",
                             "--noinclude_artifacts", QUERY], stdout=subprocess.PIPE, check=True)
    commands = {}
    for action in json.loads(answer.stdout)["actions"]:
        arguments = action["arguments"]
        source = arguments[arguments.index("-c") + 1]
        is_for_host = arguments[arguments.index("-o") + 1].startswith("bazel-out/host/")
        if not is_for_host:
            commands[source] = {"directory": os.getcwd(), "file": source,
                                "arguments": for_clang(arguments)}
    json.dump(list(commands.values()), sys.stdout, indent=1)


if __name__ == "__main__":
    main()
