"""A loaded model: its ports and what it says of itself."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from . import _abi, _arrays, _lifetimes
from ._abi import library
from ._errors import MotleyError
from ._lifetimes import Handle
from ._options import SessionOptions

_VERSION = b"model_version", _abi.MOTLEY_ATTRIBUTE_INTS, 1


@dataclass(frozen=True)
class NodeArg:
    """An input or an output."""

    name: str
    type: str
    """As ONNX spells it, such as "tensor(float)"."""
    shape: list[int | str | None]
    """A free dimension is its label, or None. The list is empty where the rank is unknown."""


@dataclass(frozen=True)
class ModelMetadata:
    """What a model says of itself. What it leaves out is empty, or 0."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def _node_arg(value: _abi.motley_value) -> NodeArg:
    view = value.view.contents
    shape: list[int | str | None] = []
    for axis in range(view.rank):
        label = value.dim_names[axis] if value.dim_names else None
        free = _abi.python_text(label) if label else None
        shape.append(view.dims[axis] if view.dims[axis] >= 0 else free)
    spelled = _arrays.onnx_spelling(_arrays.NAMES.get(view.dtype, "undefined"))
    return NodeArg(_abi.python_text(value.name), spelled, shape)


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


class Graph:
    def __init__(
        self,
        runtime: Handle,
        source: str | bytes,
        overrides: tuple[str, ...],
        options: SessionOptions,
    ) -> None:
        self.runtime = runtime
        loading = _abi.motley_load_options(
            override_count=len(overrides),
            overrides=_abi.c_texts(overrides),
            flags=_abi.MOTLEY_LOAD_COPY if options.copy_weights else 0,
        )
        with _as_file(source) as path:
            self._stand_in = path if isinstance(source, bytes) else None
            self.handle = self.create(
                library.motley_graph_load,
                (runtime.pointer, _abi.c_text(path), loading),
                library.motley_graph_release,
            )
        info = library.motley_graph_describe(self.handle.pointer).contents
        inputs = [value.contents for value in info.inputs[: info.input_count]]
        values = (value.contents for value in info.values[: info.value_count])
        self.inputs = [_node_arg(value) for value in inputs]
        self.outputs = [_node_arg(value.contents) for value in info.outputs[: info.output_count]]
        self.defaults = [_node_arg(v) for v in values if v.flags & _abi.MOTLEY_VALUE_OVERRIDABLE]
        self.input_types = [(_abi.python_text(v.name), v.view.contents.dtype) for v in inputs]

    def metadata(self) -> ModelMetadata:
        info = library.motley_graph_describe(self.handle.pointer).contents
        texts: dict[bytes, list[str]] = {}
        version = 0
        for fact in (pointer.contents for pointer in info.attributes[: info.attribute_count]):
            if fact.kind == _abi.MOTLEY_ATTRIBUTE_TEXTS:
                texts[fact.name] = list(map(_abi.python_text, fact.texts[: fact.count]))
            elif (fact.name, fact.kind, fact.count) == _VERSION:
                version = fact.ints[0]
        pairs = texts.get(b"metadata_props", [])
        return ModelMetadata(
            producer_name="".join(texts.get(b"producer_name", [])),
            graph_name="".join(texts.get(b"graph_name", [])),
            domain="".join(texts.get(b"domain", [])),
            description="".join(texts.get(b"doc_string", [])),
            graph_description="".join(texts.get(b"graph_doc_string", [])),
            version=version,
            custom_metadata_map=dict(zip(pairs[::2], pairs[1::2], strict=False)),
        )

    def named(self, error: MotleyError) -> MotleyError:
        """A model that came as bytes has no file that the user would know."""
        if self._stand_in:
            error.args = (str(error).replace(self._stand_in, "model"),)
        return error

    def create(self, function: Any, arguments: tuple[Any, ...], release: Any) -> Handle:
        """Makes a C object whose errors may speak of this model."""
        try:
            return _lifetimes.create(function, arguments, release, self.runtime)
        except MotleyError as error:
            self.named(error)
            raise
