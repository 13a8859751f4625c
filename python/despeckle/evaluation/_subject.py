"""The image under test: what its file says, where its tissue is, and how methods get it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from despeckle import io
from despeckle._core.arrays import Array, FilterCall
from despeckle._core.axes import CHANNEL_COUNTS
from despeckle._core.regions import colour_planes
from despeckle._filters.measuring import estimate_speckle, tissue_mask
from despeckle._filters.registry import Modality
from despeckle._filters.speckle import Speckle
from despeckle._stacks.plan import plan_stack
from despeckle.evaluation._methods import MOST_REPEATS, Stored

#: Of a long stack, methods get this many frames each way from the scored one.
_REACH = 4


def scan_of(source: Stored | io.Scan) -> io.Scan | None:
    """Return a file's scan, a scan as it is, and None for an array."""
    if isinstance(source, str | os.PathLike):
        return io.read(source)
    return source if isinstance(source, io.Scan) else None


def one_stack(scan: io.Scan) -> io.Scan:
    """Return the middle stack of 4-D data, and any other scan as it is."""
    if len(scan.leading) < 2:
        return scan
    middle, mask, is_slice = len(scan.pixels) // 2, scan.mask, scan.axes[0] == "Z"
    return replace(
        scan,
        pixels=scan.pixels[middle],
        axes=scan.axes[1:],
        mask=mask[middle] if mask is not None and mask.ndim + is_slice > 3 else mask,
        spacing=scan.spacing and scan.spacing[-2 if is_slice else 0 :],
    )


def which_stack(scan: io.Scan) -> str:
    """Return what to add to a scan's name, to say what `one_stack` takes of it."""
    return f" at {scan.axes[0]} = {len(scan.pixels) // 2}" if len(scan.leading) == 2 else ""


def pixels_of(source: Stored | io.Scan) -> Any:
    """Return an array, or the pixels of `one_stack` of a file or a scan."""
    scan = scan_of(source)
    return source if scan is None else np.asarray(one_stack(scan).pixels)


def as_colours(pixels: Array, has_channels: bool) -> Array:
    """Return a view of an image or a stack as (frames, rows, columns, 1 or 3 colours)."""
    colours = np.moveaxis(colour_planes(pixels, has_channels), 0, -1)
    return colours if colours.ndim == 4 else colours[np.newaxis]


class Subject:
    """An image or a stack, with the options and the one mask that all built-in filters get."""

    def __init__(
        self,
        source: Stored | io.Scan,
        modality: Modality,
        mask: ArrayLike | None,
        channel_axis: int | None,
        threads: int | None,
    ) -> None:
        self.modality = modality
        self._options: dict[str, Any] = {"screen": False, "threads": threads}
        if isinstance(source, io.Scan):
            source = one_stack(source)
            mask = source.mask if mask is None else mask
            channel_axis = source.channel_axis or False
            self._options |= _told_by(source, modality)
        elif _is_4d(np.shape(pixels_of(source)), channel_axis):
            raise ValueError(
                "the array is 4-D; pass one volume or loop of it, or name its axes, as in "
                "io.Scan(array, 'TZYX'), to have its middle one scored"
            )
        call = FilterCall(pixels_of(source), mask=mask, channel_axis=channel_axis, threads=threads)
        self.call = call
        self._options["channel_axis"] = call.axes.index("C") if call.has_channels else False
        self._is_stack = len(call.shape) == 3
        self._frames = call.pixels if self._is_stack else call.pixels[np.newaxis]
        self.colours = as_colours(call.pixels, call.has_channels)

    def limit_to_tissue(self, regions: Iterable[Array]) -> None:
        """Narrow the mask to the tissue that is found, if any is, and the caller's `regions`."""
        call = self.call
        found = tissue_mask(
            call.pixels,
            modality=self.modality,
            mask=call.mask,
            channel_axis=-1 if call.has_channels else False,
            threads=call.threads,
        )
        if found.any() and not found.all():
            for region in regions:
                found |= region
            call.mask = found if call.mask is None else found & call.mask

    @cached_property
    def tissue(self) -> Array:
        """The pixels of each frame that are filtered and hold a number."""
        known = np.asarray(np.isfinite(self.colours).all(axis=-1))
        return known if self.call.mask is None else known & self.call.mask

    def speckle(self, index: int) -> Speckle:
        """Measure the speckle of one frame."""
        return estimate_speckle(
            self.colours[index],
            mask=self.tissue[index],
            display=self._options.get("display") or "auto",
            screen=False,
            axes="YXC",
            threads=self.call.threads,
        )

    def excerpt(self, index: int) -> range:
        """Return the frames that may inform one frame: those near it, or all of its repeats."""
        count, stack = len(self._frames), self._options.get("stack")
        if stack == "repeats" or (not stack and self.modality == "oct" and count <= MOST_REPEATS):
            return range(count)
        start = max(min(index - _REACH, count - 2 * _REACH - 1), 0)
        return range(start, min(start + 2 * _REACH + 1, count))

    def handed(
        self, indices: Sequence[int], colours: Array | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Return a copy of some frames in the caller's form, and the options that go with them.

        `colours` take the place of theirs.
        """
        frames, mask = self._frames[indices], self.call.mask
        if colours is not None:
            target = frames if self.call.has_channels else frames[..., np.newaxis]
            target[..., : colours.shape[-1]] = colours
        options = self._options | {
            "mask": mask if mask is None or mask.ndim == 2 else mask[indices]
        }
        return self.call.like_input(frames if self._is_stack else frames[0]), options


def _is_4d(shape: tuple[int, ...], channel_axis: int | None) -> bool:
    if len(shape) != 4:
        return len(shape) == 5
    return shape[-1] not in CHANNEL_COUNTS if channel_axis is None else channel_axis is False


def _told_by(scan: io.Scan, modality: Modality) -> dict[str, Any]:
    """Return the options with which the command line would filter a file."""
    stack = None if scan.stack == "unknown" else scan.stack
    plan = plan_stack(
        modality,
        scan.axes,
        scan.pixels.shape,
        spacing=scan.spacing,
        gaps=scan.gaps,
        display=scan.display or "auto",
        is_tagged_loop=stack == "time",
    )
    told = {name: plan.options.get(name) for name in ("spacing", "neighbours")}
    return told | {"stack": stack, "display": scan.display}
