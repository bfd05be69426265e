"""The same as `jaxvfi train`."""

import sys

from jaxvfi.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
