"""Applying a method to a scan, with what its file says about it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from despeckle import io
from despeckle._batch.settings import Settings
from despeckle._batch.showing import Window
from despeckle._filters.registry import methods_for
from despeckle._filters.speckle import display_root
from despeckle._stacks.plan import Plan, plan_stack
from despeckle._stacks.runs import Filtering
from despeckle.io._frames import Pixels, flattened, shaped


class ScanFilter(Filtering):
    """The filtering of one scan."""

    def __init__(
        self,
        scan: io.Scan,
        settings: Settings,
        user_mask: Pixels | None,
        threads: Callable[[], int],
        progress: Callable[[float], None],
    ) -> None:
        self.scan, self._derivation = scan, settings.derivation
        plan = _plan(scan, settings, screen=user_mask is None)
        super().__init__(plan, scan.pixels, _combined(scan, user_mask), threads, progress)

    def as_scan(self, pixels: Pixels) -> io.Scan:
        """Give pixels of the result's shape the source's header."""
        scan = replace(self.scan, derivation=self._derivation)
        if not self.plan.fuses:
            return replace(scan, pixels=pixels)
        axes = scan.axes.replace(scan.axes[self.plan.axes.index(self.plan.along)], "")
        return replace(
            scan,
            pixels=pixels,
            axes=axes,
            spacing=scan.spacing if "Z" in axes else scan.spacing and scan.spacing[-2:],
            frame_rate=scan.frame_rate if "T" in axes else None,
            mask=None,
        )

    def counterpart(self, pixels: Pixels) -> Pixels:
        """Return what of the input, or of its mask, lies where the result does.

        That is all of it, or the references of the repeats that have been fused.
        """
        if not self.plan.fuses or pixels.ndim == 2:
            return pixels
        if len(self.scan.leading) == 1:
            return np.asarray(pixels[self.alignments[0].reference])
        stacks = pixels if self.plan.along == self.plan.axes[1] else np.swapaxes(pixels, 0, 1)
        shape = (len(stacks), *stacks.shape[2:])
        return io.Frames(shape, pixels.dtype, lambda at: stacks[at][self.alignments[at].reference])

    def display_root(self) -> float:
        """Return the power through which to show the values: under 1 if they are linear."""
        return display_root(self.speckle)

    def window(self) -> Window:
        """Return one window for all frames."""
        frames, mask = self.sample
        shape = frames.shape[: frames.ndim - bool(self.scan.channel_axis)]
        valid = None if mask is None else np.broadcast_to(mask, shape)
        return Window.of(frames, valid, self.display_root())

    def mask_picture(self) -> io.Scan:
        """Return the filtered pixels in white on black, in the form that ``--mask`` takes."""
        scan, masks = self.scan, self.mask
        if masks is not None and masks.ndim == 4:
            masks = flattened(masks)
        frames = scan.frames

        def draw(index: int) -> NDArray[np.uint8]:
            self._progress(1)
            given: Any = masks if masks is None or masks.ndim == 2 else masks[index]
            mask = self.plan.tissue(frames[index], given, self._threads())
            assert mask is not None
            return mask * np.uint8(255)

        each = io.Frames(frames.shape[:3], np.uint8, draw)
        return io.Scan(shaped(each, scan.pixels.shape[: len(scan.leading)]), scan.leading + "YX")


def _plan(scan: io.Scan, settings: Settings, screen: bool) -> Plan:
    options, axes = dict(settings.options), scan.axes
    method = methods_for(settings.modality)[settings.method]
    lining_up = [name for name in ("fuse", "register") if options.get(name)]
    if lining_up and len(scan.frames) == 1:
        raise ValueError(f"--{lining_up[0]} needs several frames; --stack joins files as frames")
    is_told = bool(lining_up or "stack" in options)
    if is_told and len(scan.leading) == 1:  # The user's word counts for more than the tags.
        axes = "Q" + axes[1:]
    if scan.display and "display" in method.keywords:
        options.setdefault("display", scan.display)
    options.setdefault("spacing", scan.spacing)
    return plan_stack(
        settings.modality,
        axes,
        scan.pixels.shape,
        method=settings.method,
        screen=screen,
        gaps=scan.gaps,
        is_tagged_loop=scan.leading.endswith("T") and not (is_told or settings.reading.axes),
        **options,
    )


def _combined(scan: io.Scan, user_mask: Pixels | None) -> Pixels | None:
    """Let a user's mask replace DICOM's regions, but not a file's record of missing pixels."""
    if user_mask is None:
        return scan.mask
    if scan.mask is None or "dicom" in scan.metadata:
        return user_mask
    return np.asarray(np.asarray(user_mask) & scan.mask)
