"""Runtimes, which sessions with equal settings share, and the choice of their devices."""

import itertools
import logging
import os
import threading
import warnings
import weakref
from collections.abc import Sequence
from dataclasses import dataclass

from . import _abi, _lifetimes
from ._abi import library
from ._errors import InvalidArgument, Unsupported
from ._lifetimes import Handle
from ._options import NO_CPU_FALLBACK, SessionOptions, runtime_settings
from ._profile import Profile

CPU_PROVIDER = "CPUExecutionProvider"
PLUGINS_OF_PROVIDERS = {
    "CUDAExecutionProvider": "cuda",
    "DnnlExecutionProvider": "onednn",
    "WebGpuExecutionProvider": "webgpu",
}
LOG_LEVELS = {_abi.MOTLEY_LOG_WARNING: logging.WARNING, _abi.MOTLEY_LOG_INFO: logging.INFO}


def _log(context: int | None, level: int, message: bytes) -> None:
    text = message.decode(errors="replace")
    logging.getLogger("motley").log(LOG_LEVELS.get(level, logging.DEBUG), "%s", text)


def set_default_logger_severity(severity: int) -> None:
    """From 0 for everything to 4 for nothing. It sets the level of the logger "motley"."""
    if severity not in range(5):
        raise InvalidArgument(f"a severity is 0 to 4, not {severity}")
    logging.getLogger("motley").setLevel(logging.DEBUG + 10 * severity)


class _Runtimes:
    def __init__(self, is_after_threads: bool = False) -> None:
        self.lock = threading.Lock()
        self.alive: weakref.WeakValueDictionary[object, Handle] = weakref.WeakValueDictionary()
        self.is_after_threads = is_after_threads
        self.has_made_one = is_after_threads


_runtimes = _Runtimes()


def _after_fork() -> None:
    global _runtimes
    _runtimes = _Runtimes(is_after_threads=_runtimes.has_made_one)


os.register_at_fork(after_in_child=_after_fork)


def runtime_for(options: SessionOptions, profile: Profile | None = None) -> Handle:
    settings = runtime_settings(options)
    if profile:
        settings = ("trace_steps=true", *settings)
    if _runtimes.is_after_threads:  # OpenMP would wait for ever for the parent's threads
        settings += ("plugins.onednn.enabled=false",)
    file = None if options.config_file is None else os.path.abspath(options.config_file)
    with _runtimes.lock:
        runtime = _runtimes.alive.get((settings, file, profile))
        if not runtime:
            _runtimes.has_made_one = True
            log, trace = _abi.Log(_log), _abi.Trace(profile.hear) if profile else _abi.Trace()
            wanted = _abi.motley_runtime_options(
                setting_count=len(settings),
                settings=_abi.c_texts(settings),
                config_file=file and _abi.c_text(file),
                log=log,
                trace=trace,
            )
            runtime = _runtimes.alive[settings, file, profile] = _lifetimes.create(
                library.motley_runtime_create,
                (wanted,),
                library.motley_runtime_destroy,
                (log, trace),
            )
    return runtime


def _devices_of(runtime: Handle) -> list[_abi.motley_device_info]:
    """They last as long as the runtime."""
    pointers = (library.motley_runtime_device(runtime.pointer, i) for i in itertools.count())
    return [pointer.contents for pointer in itertools.takewhile(bool, pointers)]


def is_simulated(runtime: Handle) -> bool:
    return any(device.flags & _abi.MOTLEY_DEVICE_SIMULATED for device in _devices_of(runtime))


def _providers_of(runtime: Handle) -> dict[str, list[str]]:
    """Each name that `providers` may hold, and the devices that it stands for."""
    found: dict[str, list[str]] = {}
    for device in _devices_of(runtime):
        name, plugin = device.name.decode(), device.plugin.decode()
        names = [key for key, value in PLUGINS_OF_PROVIDERS.items() if value == plugin]
        if device.hardware == b"host" and not device.flags & _abi.MOTLEY_DEVICE_ON_REQUEST:
            names.append(CPU_PROVIDER)
        for key in dict.fromkeys([*names, plugin, name]):
            found.setdefault(key, []).append(name)
    return found


def get_available_providers() -> list[str]:
    """The names that `providers` may hold, with the default settings."""
    return list(_providers_of(runtime_for(SessionOptions())))


def get_device() -> str:
    """Gives "GPU" if one gets work with the default settings, and otherwise "CPU"."""
    runtime = runtime_for(SessionOptions())
    offered = (d for d in _devices_of(runtime) if not d.flags & _abi.MOTLEY_DEVICE_ON_REQUEST)
    return "GPU" if any(device.kind == b"gpu" for device in offered) else "CPU"


@dataclass(frozen=True)
class Choice:
    """What motley_plan_options takes. None leaves it to the settings."""

    devices: bytes | None = None
    prefer: bytes | None = None


def choose_devices(runtime: Handle, providers: Sequence[str], options: SessionOptions) -> Choice:
    if not providers:
        return Choice()
    known = _providers_of(runtime)
    present = [name for name in providers if name in known]
    if absent := [name for name in providers if name not in known]:
        problem = f"there is no provider {', '.join(absent)}; found: {', '.join(known)}"
        if not present:
            raise Unsupported(problem)
        warnings.warn(f"{problem}. Going on with {', '.join(present)}.", stacklevel=4)
    # The CPU leaves nothing for later providers, and among its devices the policy chooses.
    ahead = list(itertools.takewhile(lambda name: name != CPU_PROVIDER, present))
    has_cpu = CPU_PROVIDER in present or options.settings.get(NO_CPU_FALLBACK) != "1"
    allowed = [*ahead, CPU_PROVIDER] if has_cpu else ahead
    devices, prefer = (
        ",".join(dict.fromkeys(device for name in names for device in known.get(name, []))).encode()
        for names in (allowed, ahead)
    )
    return Choice(devices, prefer)
