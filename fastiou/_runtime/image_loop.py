"""The loop over the images of a batch. Its threads are Python's, and last for one call."""

from collections.abc import Callable
from typing import TypeVar

from fastiou._runtime import imports

Result = TypeVar("Result")


def for_each_image(function: Callable[[int], Result], images: int, threads: int) -> list[Result]:
    """`function(image)` for each image, in order. An error says which image it is about."""

    def named(image: int) -> Result:
        try:
            return function(image)
        except (ValueError, TypeError) as error:
            error.args = (f"in image {image}: {error}",)
            raise

    if threads == 1:
        return list(map(named, range(images)))
    with imports.load("concurrent.futures.thread").ThreadPoolExecutor(threads) as pool:
        return list(pool.map(named, range(images)))
