"""The session, as users see it."""

import copy
import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray

from ._errors import InvalidArgument, MotleyError, Unsupported
from ._options import SessionOptions, check_ranges
from ._plan import NodeArg, Plan, Region
from ._runtime import choose_devices, runtime_for

Provider = str | tuple[str, Mapping[str, Any]]


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names) or "none"


def _provider_names(
    providers: Sequence[Provider], provider_options: Sequence[Mapping[str, Any]]
) -> list[str]:
    pairs = [(item, {}) if isinstance(item, str) else item for item in providers]
    if any(provider_options) or any(options for _, options in pairs):
        raise Unsupported(
            'a provider takes no options here: name a device, such as "cuda1", and put its'
            " plugin's keys in SessionOptions.settings"
        )
    return [name for name, _ in pairs]


class InferenceSession:
    """A model that is ready to run. Any number of threads may call `run` at once."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        self._options = copy.deepcopy(sess_options) or SessionOptions()
        check_ranges(self._options)
        source: str | bytes
        if isinstance(path_or_bytes, bytes | bytearray | memoryview):
            source = bytes(path_or_bytes)
        else:
            source = os.path.abspath(os.fsdecode(path_or_bytes))
        providers = [providers] if isinstance(providers, str) else providers or []
        self._runtime = runtime_for(self._options)
        self._prepare(source, _provider_names(providers, provider_options or []))

    def _prepare(self, source: str | bytes, providers: list[str]) -> None:
        self._choice = choose_devices(self._runtime, providers, self._options)
        self._plan = Plan(self._runtime, source, (), self._choice, self._options)
        self._source = source if self._plan.defaults else b""  # only overriding reads it again
        self._input_names = {port.name for port in self._plan.inputs}
        self._output_indices = {port.name: i for i, port in enumerate(self._plan.outputs)}
        self._overriding: dict[tuple[str, ...], Plan] = {}
        self._overriding_lock = threading.Lock()

    def get_inputs(self) -> list[NodeArg]:
        return copy.deepcopy(self._plan.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return copy.deepcopy(self._plan.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default."""
        return copy.deepcopy(self._plan.defaults)

    def get_session_options(self) -> SessionOptions:
        return copy.deepcopy(self._options)

    def get_placement(self) -> list[Region]:
        """What is planned to run where, in order, and why."""
        return self._plan.regions()

    def get_providers(self) -> list[str]:
        """The devices that were given work."""
        return list(dict.fromkeys(region.device for region in self.get_placement()))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: None = None,
    ) -> list[NDArray[Any]]:
        """Returns the named outputs, or all of them. The arrays are the caller's to keep."""
        if not self._runtime.process.is_current:
            raise MotleyError("a session does not survive fork; make a new one in this process")
        if run_options is not None:
            raise Unsupported("run_options must be None")
        wanted = self._indices(output_names) if output_names else range(len(self._plan.outputs))
        is_usual = input_feed.keys() == self._input_names
        plan = self._plan if is_usual else self._plan_for(list(input_feed))
        return plan.run(input_feed, wanted)

    def _indices(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise TypeError(f'output_names takes a list, such as ["{names}"]')
        try:
            return [self._output_indices[name] for name in names]
        except KeyError as absent:
            known = _quoted(list(self._output_indices))
            raise InvalidArgument(
                f'there is no output "{absent.args[0]}"; found: {known}'
            ) from None

    def _plan_for(self, fed: list[str]) -> Plan:
        """Defaults are folded into a plan, so each set of overridden ones needs its own."""
        needed = [port.name for port in self._plan.inputs]
        overrides = tuple(port.name for port in self._plan.defaults if port.name in fed)
        if unknown := [name for name in fed if name not in needed and name not in overrides]:
            raise InvalidArgument(f"there is no input {_quoted(unknown)}; found: {_quoted(needed)}")
        if missing := [name for name in needed if name not in fed]:
            raise InvalidArgument(f"input {_quoted(missing)} is missing")
        with self._overriding_lock:
            if overrides not in self._overriding:
                self._overriding[overrides] = Plan(
                    self._runtime, self._source, overrides, self._choice, self._options
                )
            return self._overriding[overrides]

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a session cannot be pickled or copied; make a new one from the model")
