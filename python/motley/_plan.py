"""A loaded model, prepared for its devices, and runs of it."""

import contextlib
import ctypes
import itertools
import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from . import _abi, _arrays, _lifetimes
from ._abi import library
from ._errors import MotleyError, failure
from ._lifetimes import Handle
from ._options import SessionOptions
from ._runtime import Choice

# A loop still holds its last result while it computes the next.
SPARE_OUTPUTS = 2
ONNX_TYPE_NAMES = {
    "float32": "float",
    "float64": "double",
    "float8_e8m0fnu": "float8e8m0",
    "float4_e2m1fn": "float4e2m1",
}


@dataclass(frozen=True)
class NodeArg:
    """An input or an output."""

    name: str
    type: str
    """As ONNX spells it, such as "tensor(float)"."""
    shape: list[int | str | None]
    """A free dimension is its label, or None. The list is empty where the rank is unknown."""


@dataclass(frozen=True)
class Region:
    """Nodes that run together on one device."""

    device: str
    nodes: int
    reason: str


def _node_arg(value: _abi.motley_value) -> NodeArg:
    view = value.view.contents
    shape: list[int | str | None] = []
    for axis in range(view.rank):
        label = value.dim_names[axis] if value.dim_names else None
        free = _abi.python_text(label) if label else None
        shape.append(view.dims[axis] if view.dims[axis] >= 0 else free)
    name = _arrays.NAMES.get(view.dtype, "undefined")
    spelled = ONNX_TYPE_NAMES.get(name, name).replace("_", "")
    return NodeArg(_abi.python_text(value.name), f"tensor({spelled})", shape)


@contextlib.contextmanager
def _as_file(source: str | bytes) -> Iterator[str]:
    if isinstance(source, str):
        os.stat(source)  # for the FileNotFoundError that Python's users expect
        yield source
        return
    with open(os.memfd_create("model"), "wb") as file:
        file.write(source)
        file.flush()
        yield f"/proc/self/fd/{file.fileno()}"


class _Lane:
    """A motley_session, and what one run of it needs. One thread uses it at a time."""

    def __init__(self, session: Handle, input_count: int, output_count: int) -> None:
        self.session = session
        self.error = _abi.motley_error()
        self.view = _abi.motley_view()
        self.wrapped = ctypes.c_void_p()
        self.inputs = (ctypes.c_void_p * input_count)()
        self.outputs = (ctypes.c_void_p * output_count)()


class Plan:
    """Any number of threads may run it at once."""

    def __init__(
        self,
        runtime: Handle,
        source: str | bytes,
        overrides: tuple[str, ...],
        choice: Choice,
        options: SessionOptions,
    ) -> None:
        self._runtime = runtime
        self._session_options = _abi.motley_session_options(
            threads=options.intra_op_num_threads, memory_limit=options.memory_limit
        )
        loading = _abi.motley_load_options(
            override_count=len(overrides),
            overrides=_abi.c_texts(overrides),
            flags=_abi.MOTLEY_LOAD_COPY if options.copy_weights else 0,
        )
        with _as_file(source) as path:
            self._stand_in = path if isinstance(source, bytes) else None
            graph = self._create(
                library.motley_graph_load,
                (runtime.pointer, _abi.c_text(path), loading),
                library.motley_graph_release,
            )
        self._plan = self._create(
            library.motley_plan_create,
            (graph.pointer, _abi.motley_plan_options(devices=choice.devices, prefer=choice.prefer)),
            library.motley_plan_release,
        )
        info = library.motley_graph_describe(graph.pointer).contents
        inputs = [value.contents for value in info.inputs[: info.input_count]]
        values = (value.contents for value in info.values[: info.value_count])
        self.inputs = [_node_arg(value) for value in inputs]
        self.outputs = [_node_arg(value.contents) for value in info.outputs[: info.output_count]]
        self.defaults = [_node_arg(v) for v in values if v.flags & _abi.MOTLEY_VALUE_OVERRIDABLE]
        self._input_types = [(_abi.python_text(v.name), v.view.contents.dtype) for v in inputs]
        self._spares = [deque[Handle](maxlen=SPARE_OUTPUTS) for _ in self.outputs]
        self._idle: list[_Lane] = []

    def _named(self, error: MotleyError) -> MotleyError:
        """A model that came as bytes has no file that the user would know."""
        if self._stand_in:
            error.args = (str(error).replace(self._stand_in, "model"),)
        return error

    def _create(self, function: Any, arguments: tuple[Any, ...], release: Any) -> Handle:
        try:
            return _lifetimes.create(function, arguments, release, self._runtime)
        except MotleyError as error:
            self._named(error)
            raise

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
        session = self._create(
            library.motley_session_create,
            (self._plan.pointer, self._session_options),
            library.motley_session_release,
        )
        return _Lane(session, len(self.inputs), len(self.outputs))

    def run(self, feed: Mapping[str, object], wanted: Sequence[int]) -> list[NDArray[Any]]:
        lane = self._take_lane()
        arrays: list[NDArray[Any]] = []  # they own the inputs' elements
        try:
            for index, (name, dtype) in enumerate(self._input_types):
                array = _arrays.describe(name, feed[name], dtype, lane.view)
                if status := library.motley_tensor_wrap(
                    self._runtime.pointer, lane.view, None, None, lane.wrapped, lane.error
                ):
                    raise failure(status, lane.error, f'input "{name}": ')
                lane.inputs[index] = lane.wrapped
                arrays.append(array)
            results = self._compute(lane)
        finally:
            for index in range(len(arrays)):
                library.motley_tensor_release(lane.inputs[index])
            self._idle.append(lane)
        return [results[index] for index in wanted]

    def _compute(self, lane: _Lane) -> list[NDArray[Any]]:
        outputs = lane.outputs
        reused = [_take_spare(spares) for spares in self._spares]
        outputs[:] = [tensor.pointer if tensor else None for tensor in reused]
        with self._runtime.process:
            status = library.motley_session_run(
                lane.session.pointer,
                lane.inputs,
                len(self.inputs),
                outputs,
                len(reused),
                lane.error,
            )
        if status:
            raise self._named(failure(status, lane.error))
        tensors = [
            tensor or Handle(outputs[index], library.motley_tensor_release, self._runtime)
            for index, tensor in enumerate(reused)
        ]
        return list(map(_arrays.lend, tensors, self._spares))


def _take_spare(spares: deque[Handle]) -> Handle | None:
    try:
        return spares.pop()
    except IndexError:
        return None
