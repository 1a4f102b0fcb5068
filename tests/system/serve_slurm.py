"""Keeps a one-node Slurm up until standard input ends, for bench/cluster.

It prints one line of JSON: the words that run a command on the head host, the words that then make
it the unprivileged user's, and a directory of that user's which every host sees.
"""

import argparse
import json
import sys

from slurm import HIGH_THROUGHPUT, Slurm


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cpus", type=int)
    parser.add_argument("--no-epilog", action="store_true", help="only the guide's tuning")
    options = parser.parse_args()
    site = Slurm(nodes=1, cpus=options.cpus)
    if options.no_epilog:
        site.tuning = HIGH_THROUGHPUT
    with site:
        print(json.dumps({"on_head": site.head.host.inside([], "/"), "as_user": site.as_user,
                          "directory": str(site.user_home)}), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
