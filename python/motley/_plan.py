"""A model that is prepared for its devices, and runs of it."""

import ctypes
import itertools
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from . import _abi, _arrays
from ._abi import library
from ._errors import InvalidArgument, failure
from ._graph import Graph
from ._lifetimes import Handle
from ._options import SessionOptions
from ._run_options import RunOptions, run_as_task
from ._runtime import Choice

# A loop still holds its last result while it computes the next.
SPARE_OUTPUTS = 2


@dataclass(frozen=True)
class Region:
    """Nodes that run together on one device."""

    device: str
    nodes: int
    reason: str


class _Lane:
    """A motley_session, and what one run of it needs. One thread uses it at a time."""

    def __init__(self, session: Handle, input_count: int, output_count: int) -> None:
        self.session = session
        self.error = _abi.motley_error()
        self.view = _abi.motley_view()
        self.wrapped = ctypes.c_void_p()
        self.inputs = (ctypes.c_void_p * input_count)()
        self.outputs = (ctypes.c_void_p * output_count)()
        self.arguments = session.pointer, self.inputs, input_count, self.outputs, output_count


class Plan:
    """Any number of threads may run it at once."""

    def __init__(self, graph: Graph, choice: Choice, options: SessionOptions) -> None:
        self.graph = graph
        self._runtime = graph.runtime
        self._session_options = _abi.motley_session_options(
            threads=options.intra_op_num_threads, memory_limit=options.memory_limit
        )
        planning = _abi.motley_plan_options(devices=choice.devices, prefer=choice.prefer)
        self._plan = graph.create(
            library.motley_plan_create,
            (graph.handle.pointer, planning),
            library.motley_plan_release,
        )
        self._spares = [deque[Handle](maxlen=SPARE_OUTPUTS) for _ in graph.outputs]
        self._idle: list[_Lane] = []

    def regions(self) -> list[Region]:
        pointers = (library.motley_plan_region(self._plan.pointer, i) for i in itertools.count())
        return [
            Region(info.device.contents.name.decode(), info.node_count, info.reason.decode())
            for info in (pointer.contents for pointer in itertools.takewhile(bool, pointers))
        ]

    def _take_lane(self) -> _Lane:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        session = self.graph.create(
            library.motley_session_create,
            (self._plan.pointer, self._session_options),
            library.motley_session_release,
        )
        return _Lane(session, len(self.graph.inputs), len(self.graph.outputs))

    def _wrap(self, lane: _Lane, port: str, name: str) -> int | None:
        """A new tensor on the memory of `lane.view`."""
        if status := library.motley_tensor_wrap(
            self._runtime.pointer, lane.view, None, None, lane.wrapped, lane.error
        ):
            raise failure(status, lane.error, f'{port} "{name}": ')
        return lane.wrapped.value

    def run(
        self,
        feed: Mapping[str, object],
        targets: Mapping[int, NDArray[Any]],
        options: RunOptions | None,
    ) -> list[NDArray[Any]]:
        """Returns all outputs. Those whose indices are in `targets` are written there."""
        lane = self._take_lane()
        arrays: list[NDArray[Any]] = []  # they own the inputs' elements
        try:
            for index, (name, dtype) in enumerate(self.graph.input_types):
                array = _arrays.describe(name, feed[name], dtype, lane.view)
                lane.inputs[index] = self._wrap(lane, "input", name)
                arrays.append(array)
            tensors = [
                self._wrap_target(lane, index, targets[index])
                if index in targets
                else _take_spare(spares)
                for index, spares in enumerate(self._spares)
            ]
            written = self._compute(lane, tensors, options)
        finally:
            for index in range(len(arrays)):
                library.motley_tensor_release(lane.inputs[index])
            self._idle.append(lane)
        return [
            self._checked_target(index, tensor, targets[index])
            if index in targets
            else _arrays.lend(tensor, self._spares[index])
            for index, tensor in enumerate(written)
        ]

    def _wrap_target(self, lane: _Lane, index: int, array: NDArray[Any]) -> Handle:
        name = self.graph.outputs[index].name
        _arrays.describe_target(name, array, lane.view)
        pointer = self._wrap(lane, "output", name)
        return Handle(pointer, library.motley_tensor_release, self._runtime)

    def _checked_target(self, index: int, tensor: Handle, array: NDArray[Any]) -> NDArray[Any]:
        """A run gives a tensor any shape that has room there, but an array cannot follow."""
        view = library.motley_tensor_view(tensor.pointer).contents
        made = _arrays.NAMES[view.dtype], view.dims[: view.rank]
        if made != (array.dtype.name, list(array.shape)):
            raise InvalidArgument(
                f'output "{self.graph.outputs[index].name}" is {made[0]} {made[1]}, but is bound to'
                f" {array.dtype.name} {list(array.shape)}"
            )
        return array

    def _compute(
        self, lane: _Lane, tensors: list[Handle | None], options: RunOptions | None
    ) -> list[Handle]:
        lane.outputs[:] = [tensor.pointer if tensor else None for tensor in tensors]
        try:
            with self._runtime.process:
                if options is None:
                    status = library.motley_session_run(*lane.arguments, lane.error)
                else:
                    status = run_as_task(options, lane.arguments, lane.error)
        finally:  # a task has its new outputs even if it fails
            written = [
                tensor or Handle(pointer, library.motley_tensor_release, self._runtime)
                for tensor, pointer in zip(tensors, lane.outputs, strict=True)
            ]
        if status:
            raise self.graph.named(failure(status, lane.error))
        return written


def _take_spare(spares: deque[Handle]) -> Handle | None:
    try:
        return spares.pop()
    except IndexError:
        return None
