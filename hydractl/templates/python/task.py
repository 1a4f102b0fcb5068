"""One task. Its arguments are the task's entry, and what it prints is its result."""

import sys


def main() -> None:
    number = int(sys.argv[1])
    print(f"{number} squared is {number * number}")


if __name__ == "__main__":
    main()
