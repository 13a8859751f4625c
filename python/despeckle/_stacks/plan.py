"""The one plan for a stack, which the command line, Dask and napari all follow."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from despeckle._core import checks
from despeckle._core.arrays import Array, FilterCall
from despeckle._core.axes import leading_axes, stack_axis
from despeckle._filters.denoiser import denoiser
from despeckle._filters.registry import AUTO, Method, Modality, methods_for
from despeckle._filters.speckle import Speckle
from despeckle._stacks.registered import Alignment, filter_registered

#: For a loop, where the file's own tags say that it is one.
_LOOP_NEIGHBOURS = 2


class Filtered(NamedTuple):
    """A result, and how each of its stacks was lined up, if they were."""

    pixels: Array
    alignments: list[Alignment]


@dataclass(frozen=True)
class Plan:
    """How to filter an array with these axes, whole or in parts that have their halo."""

    modality: Modality
    method: Method
    #: In the usual order.
    axes: str
    #: The axis along which frames inform each other, and what they are.
    along: str
    stack: str
    #: How many frames each way on that axis a result depends on, or None for all of them.
    halo: int | None
    #: The frames on that axis that neither inform nor are informed by those before them.
    cuts: tuple[int, ...]
    fuses: bool
    registers: bool
    #: Whether only the tissue that is found is filtered.
    screen: bool
    #: For the method's function.
    options: Mapping[str, Any]

    @property
    def result_axes(self) -> str:
        """The axes that are left after fusing."""
        return self.axes.replace(self.along * self.fuses, "")

    @property
    def needs_speckle(self) -> bool:
        """Whether parts equal the whole only `with_speckle`."""
        return self.method.is_automatic and self.options.get("speckle") is None

    def measure(self, frames: Array, mask: Array | None, threads: int) -> Speckle:
        """Measure the speckle of a frame, or of the frames that stand for the stack."""
        call = FilterCall(frames, mask=mask, channel_axis=self._channel_axis, threads=threads)
        display = self.options.get("display", "auto")
        return Speckle(**denoiser(self.modality, display=display, screen=self.screen).measure(call))

    def with_speckle(self, speckle: Speckle) -> Self:
        """Return the plan with one display curve for every part."""
        return replace(self, options={**self.options, "speckle": speckle})

    def tissue(self, frames: Array, mask: Array | None, threads: int) -> Array | None:
        """Return the pixels of a frame, or of a stack of them, that are filtered."""
        if not self.screen:
            return mask
        call = FilterCall(frames, mask=mask, channel_axis=self._channel_axis, threads=threads)
        return denoiser(self.modality).tissue(call)

    def filter(
        self,
        pixels: ArrayLike,
        mask: Array | None = None,
        *,
        start: int = 0,
        threads: int | None = None,
        progress: checks.Progress | None = None,
    ) -> Filtered:
        """Filter the array, or the part of it that begins at `start` on the first axis."""
        call = FilterCall(pixels, mask=mask, axes=self.axes, threads=threads, progress=progress)
        offset = start if self.along == self.axes[0] else 0
        alignments: list[Alignment] = []

        def work(stack: FilterCall) -> Array:
            if not self.registers:
                return self._between_cuts(stack, offset)
            clean, alignment = self._lined_up(stack)
            alignments.append(alignment)
            return clean

        return Filtered(call.restore(call.each_stack(work, self.along), self.along), alignments)

    @property
    def _channel_axis(self) -> int:
        return -1 if self.axes.endswith("C") else False

    def _between_cuts(self, stack: FilterCall, offset: int) -> Array:
        count = stack.shape[0]
        ends = [0, *(cut - offset for cut in self.cuts if 0 < cut - offset < count), count]
        parts = [
            stack.part(slice(start, stop), start / count, (stop - start) / count)
            for start, stop in itertools.pairwise(ends)
        ]
        results = [self._apply(part, part.pixels, self._mask_for(part)) for part in parts]
        return results[0] if len(results) == 1 else np.concatenate(results)

    def _lined_up(self, stack: FilterCall) -> tuple[Array, Alignment]:
        if self.method.is_automatic:
            fused, report = denoiser(self.modality, **self.options).fuse(stack)
            return fused, Alignment(*report)
        clean, alignment = filter_registered(
            stack, self._mask_for(stack), lambda frames, mask: self._apply(stack, frames, mask)
        )
        return clean[alignment.reference] if self.fuses else clean, alignment

    def _mask_for(self, call: FilterCall) -> Array | None:
        if self.method.is_automatic:
            return call.mask
        return self.tissue(call.pixels, call.mask, call.threads)

    def _apply(self, call: FilterCall, frames: Array, mask: Array | None) -> Array:
        return self.method.function(
            frames,
            mask=mask,
            channel_axis=self._channel_axis,
            threads=call.threads,
            progress=call.progress,
            **self.options,
        )


def plan_stack(
    modality: Modality,
    axes: str,
    shape: Sequence[int],
    *,
    method: str = AUTO,
    stack: str | None = None,
    fuse: bool = False,
    register: bool = False,
    screen: bool = True,
    spacing: Sequence[float] | None = None,
    gaps: Sequence[float] | None = None,
    is_tagged_loop: bool = False,
    **options: Any,
) -> Plan:
    """Plan for an array whose `axes` are in the usual order. `gaps` are as in `io.Scan`."""
    chosen = methods_for(modality)[method]
    along, stack = stack_axis(axes, stack, fuse or register)
    stack = denoiser(modality, stack=stack, spacing=spacing).stack()
    count = shape[axes.index(along)] if along else 1
    cuts: tuple[int, ...] = ()
    if stack == "space" and chosen.uses != "frame":
        cuts, spacing = _cuts(modality, count, spacing, gaps)
    if cuts and len(cuts) == count - 1 and chosen.uses == "repeats":
        raise ValueError(
            f"its slices are far apart or different lines, so {method} has none to combine; "
            f"if they are repeats, name the axes, as in axes={axes.replace(along, 'R')!r}"
        )
    halo = 0 if chosen.uses == "frame" or len(cuts) == count - 1 else None
    if chosen.is_automatic:
        if is_tagged_loop:
            options.setdefault("neighbours", _LOOP_NEIGHBOURS)
        if cuts and halo == 0:
            cuts, options["neighbours"] = (), 0
        options |= {"stack": stack, "screen": screen, "spacing": spacing}
        halo = denoiser(modality, **options).halo()
    is_stack = bool(leading_axes(axes))
    return Plan(
        modality=modality,
        method=chosen,
        axes=axes,
        along=along,
        stack=stack,
        halo=halo,
        cuts=cuts,
        fuses=fuse and is_stack,
        registers=(register or fuse) and is_stack,
        screen=screen,
        options=options,
    )


def _cuts(
    modality: Modality, count: int, spacing: Sequence[float] | None, gaps: Sequence[float] | None
) -> tuple[tuple[int, ...], Sequence[float] | None]:
    """Return the slices that are out of reach of the one before, and the others' spacing."""

    def is_far(steps: Sequence[float]) -> bool:
        return denoiser(modality, stack="space", spacing=steps).halo() == 0

    gaps = gaps if gaps is not None and len(gaps) == count - 1 else ()
    if spacing is not None and len(spacing) == 3:
        others = (at for at, gap in enumerate(gaps, 1) if gap == math.inf)
        return tuple(range(1, count) if is_far(spacing) else others), spacing
    far = {gap for gap in set(gaps) if gap == math.inf or (gap and is_far((gap, 1, 1)))}
    widest = max(set(gaps) - far, default=0)
    cuts = tuple(at for at, gap in enumerate(gaps, 1) if gap in far)
    return cuts, (widest, 1, 1) if widest else None
