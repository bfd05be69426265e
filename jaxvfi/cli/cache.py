"""List the training data and compiled programs that are kept on disk, or clear them."""

import time
from argparse import ArgumentParser, Namespace

from jaxvfi import caches
from jaxvfi.caches import Entry, in_units
from jaxvfi.tables import text_table

NEEDS_JAX = False


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "JAXVFI_CACHE moves the caches, and JAXVFI_CACHE_GIGABYTES sets the cap on training data."
    parser.add_argument("--clear", action="store_true", help="remove everything that no run is using")


def run(arguments: Namespace) -> None:
    data_cap, program_cap = caches.data_cap(), caches.program_cap()
    if arguments.clear:
        print(f"Removed {_total(caches.trim_data(0) + caches.trim_programs(0))}.")
    data, programs = caches.data_caches(), caches.programs()
    for name, entries, cap, folder in (
        ("Compiled programs", programs, program_cap, caches.program_folder()),
        ("Training data", data, data_cap, caches.data_folder()),
    ):
        print(f"{name}: {_total(entries)} of at most {in_units(cap)}, in {folder}")
    if data:
        rows = [(entry.path.name, _last_use(entry), in_units(entry.size)) for entry in reversed(data)]
        print(f"\n{text_table(('Cache', 'Last used', 'Size'), rows, 2)}")


def _total(entries: list[Entry]) -> str:
    return in_units(sum(entry.size for entry in entries))


def _last_use(entry: Entry) -> str:
    return (
        "in use"
        if caches.is_in_use(entry.path)
        else time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_use))
    )
