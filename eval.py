"""The same as `jaxvfi eval`."""

import sys

from jaxvfi.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
