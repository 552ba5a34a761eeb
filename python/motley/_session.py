"""The session, as users see it."""

import copy
import logging
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from numpy.typing import ArrayLike, NDArray

from ._binding import IOBinding, OrtValue
from ._errors import InvalidArgument, MotleyError, Unsupported
from ._graph import Graph, ModelMetadata, NodeArg
from ._options import SessionOptions, check_ranges
from ._plan import Plan, Region
from ._profile import Profile
from ._run_options import RunOptions
from ._runtime import choose_devices, is_simulated, runtime_for

Provider = str | tuple[str, Mapping[str, Any]]
UserData = TypeVar("UserData")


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
        options = self._options
        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        self._runtime = runtime_for(options, self._profile)
        self._graph = Graph(self._runtime, source, (), options)
        self._source = source if self._graph.defaults else b""  # only overriding reads it again
        self._input_names = {port.name for port in self._graph.inputs}
        self._output_indices = {port.name: i for i, port in enumerate(self._graph.outputs)}
        self._planning = threading.Lock()
        self._background = ThreadPoolExecutor(os.cpu_count())  # it starts threads on demand
        self._prepare(providers, provider_options)

    def _prepare(
        self,
        providers: Sequence[Provider] | None,
        provider_options: Sequence[Mapping[str, Any]] | None,
    ) -> None:
        providers = [providers] if isinstance(providers, str) else providers or []
        names = _provider_names(providers, provider_options or [])
        choice = choose_devices(self._runtime, names, self._options)
        plan = Plan(self._graph, choice, self._options)
        with self._planning:
            self._choice, self._plan = choice, plan
            self._overriding: dict[tuple[str, ...], Plan] = {}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Plans the model again. Runs that have begun end on the old plan."""
        self._check_process()
        self._prepare(providers, provider_options)

    def get_inputs(self) -> list[NodeArg]:
        return copy.deepcopy(self._graph.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return copy.deepcopy(self._graph.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default."""
        return copy.deepcopy(self._graph.defaults)

    def get_modelmeta(self) -> ModelMetadata:
        return self._graph.metadata()

    def get_session_options(self) -> SessionOptions:
        return copy.deepcopy(self._options)

    def get_placement(self) -> list[Region]:
        """What is planned to run where, in order, and why."""
        return self._plan.regions()

    def get_providers(self) -> list[str]:
        """The devices that were given work."""
        return list(dict.fromkeys(region.device for region in self.get_placement()))

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {device: {} for device in self.get_providers()}

    def disable_fallback(self) -> None:
        """A run that fails is never tried again with other providers, so this changes nothing."""

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """Returns the named outputs, or all of them. The arrays are the caller's to keep."""
        wanted = self._indices(output_names)
        results = self._plan_for(input_feed).run(input_feed, {}, run_options)
        return [results[index] for index in wanted]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        callback: Callable[[list[NDArray[Any]], UserData, str], object],
        user_data: UserData,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback` once, with the outputs and "", or with [] and why."""
        wanted, plan = self._indices(output_names), self._plan_for(input_feed)
        feed = dict(input_feed)

        def run_and_tell() -> None:
            try:
                results = plan.run(feed, {}, run_options)
                outputs, problem = [results[index] for index in wanted], ""
            except Exception as error:  # noqa: BLE001
                outputs, problem = [], str(error) or repr(error)
            try:
                callback(outputs, user_data, problem)
            except Exception:
                logging.getLogger("motley").exception("the callback of run_async failed")

        self._background.submit(run_and_tell)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._results = None
        feed, bound = iobinding._inputs, iobinding._targets
        if not bound:
            raise InvalidArgument("no output is bound")
        wanted = self._indices(list(bound))
        pairs = zip(wanted, bound.values(), strict=True)
        targets = {index: array for index, array in pairs if array is not None}
        results = self._plan_for(feed).run(feed, targets, run_options)
        iobinding._results = [results[index] for index in wanted]

    def end_profiling(self) -> str:
        """Writes the timeline so far, and returns the file's name; "" if none is being kept."""
        return self._profile.end(is_simulated(self._runtime)) if self._profile else ""

    def _check_process(self) -> None:
        if not self._runtime.process.is_current:
            raise MotleyError("a session does not survive fork; make a new one in this process")

    def _indices(self, names: Sequence[str] | None) -> Sequence[int]:
        if not names:
            return range(len(self._graph.outputs))
        if isinstance(names, str):
            raise TypeError(f'output_names takes a list, such as ["{names}"]')
        try:
            return [self._output_indices[name] for name in names]
        except KeyError as absent:
            known = _quoted(list(self._output_indices))
            raise InvalidArgument(
                f'there is no output "{absent.args[0]}"; found: {known}'
            ) from None

    def _plan_for(self, fed: Mapping[str, object]) -> Plan:
        """Defaults are folded into a plan, so each set of overridden ones needs its own."""
        self._check_process()
        if fed.keys() == self._input_names:
            return self._plan
        needed = [port.name for port in self._graph.inputs]
        overrides = tuple(port.name for port in self._graph.defaults if port.name in fed)
        if unknown := [name for name in fed if name not in needed and name not in overrides]:
            raise InvalidArgument(f"there is no input {_quoted(unknown)}; found: {_quoted(needed)}")
        if missing := [name for name in needed if name not in fed]:
            raise InvalidArgument(f"input {_quoted(missing)} is missing")
        with self._planning:
            if overrides not in self._overriding:
                graph = Graph(self._runtime, self._source, overrides, self._options)
                self._overriding[overrides] = Plan(graph, self._choice, self._options)
            return self._overriding[overrides]

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a session cannot be pickled or copied; make a new one from the model")
