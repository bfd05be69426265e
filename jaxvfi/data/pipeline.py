"""Reading ahead of the trainer, on all cores."""

import atexit
import os
from collections.abc import Callable, Generator
from contextlib import closing
from itertools import count, islice
from typing import Any

import numpy as np

from jaxvfi.data.parallel import core_count, ordered_map
from jaxvfi.data.records import Record

Stacks = Generator[Record, None, None]
_STACKS_AHEAD = 4


def import_tensorflow() -> Any:
    """TensorFlow, quiet, offline, and blind to the accelerators that JAX uses."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("NO_GCE_CHECK", "true")
    import tensorflow as tf

    if tf.config.get_visible_devices("GPU"):
        tf.config.set_visible_devices([], "GPU")
    return tf


def stacked(read: Callable[[int], Record], size: int) -> Stacks:
    """`read(0)`, `read(1)` and so on, `size` to a stack. Threads stand in for tf.data where it is absent."""
    try:
        stacks = _with_tf_data(import_tensorflow(), read, size)
    except ImportError:
        stacks = _with_threads(read, size)
    # Workers must stop before the interpreter does.
    atexit.register(stacks.close)
    try:
        yield from stacks
    finally:
        atexit.unregister(stacks.close)


def stack(records: list[Record]) -> Record:
    return {key: np.stack([record[key] for record in records]) for key in records[0]}


def _with_threads(read: Callable[[int], Record], size: int) -> Stacks:
    with closing(ordered_map(read, count(), ahead=_STACKS_AHEAD * size + core_count())) as records:
        while True:
            yield stack(list(islice(records, size)))


def _with_tf_data(tf: Any, read: Callable[[int], Record], size: int) -> Stacks:
    template = read(0)
    # TensorFlow would bury an error in a page of its own text, so errors travel beside the data.
    errors: dict[int, Exception] = {}

    def guarded(number: np.int64) -> list[np.ndarray]:
        try:
            record = read(int(number))
        except Exception as error:
            errors.setdefault(int(number) // size, error)
            record = template
        return [record[key] for key in template]

    def load(number: Any) -> Any:
        return tuple(tf.numpy_function(guarded, [number], [array.dtype for array in template.values()]))

    options = tf.data.Options()
    options.threading.private_threadpool_size = core_count()
    options.autotune.enabled = False
    dataset = tf.data.Dataset.range(2**62).with_options(options)
    dataset = dataset.map(tf.autograph.experimental.do_not_convert(load), core_count(), deterministic=True)
    iterator = dataset.batch(size).as_numpy_iterator()
    # Not `Dataset.prefetch`, which prints a false alarm whenever the trainer pauses to compile or validate.
    with closing(ordered_map(lambda _: next(iterator), count(), workers=1, ahead=_STACKS_AHEAD)) as stacks:
        for position, arrays in enumerate(stacks):
            if position in errors:
                raise errors[position]
            yield dict(zip(template, arrays, strict=True))
