"""The same as `equijax train`. See --help."""

import sys

from equijax.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
