"""The functions that describe or set up the whole runtime. Ferrule has no log, telemetry or provider libraries."""

VERSION = "1.32.0"  # Of the interface.
PROVIDER = "CPUExecutionProvider"  # Tensors come and go in host memory, wherever Ferrule computes.


def get_available_providers() -> list[str]:
    return [PROVIDER]


def get_all_providers() -> list[str]:
    return [PROVIDER]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Ferrule, standing in for onnxruntime {VERSION}"


def _ignore(*arguments: object, **keywords: object) -> None:
    """Has no effect on Ferrule."""


disable_telemetry_events = enable_telemetry_events = preload_dlls = set_seed = _ignore
set_default_logger_severity = set_default_logger_verbosity = _ignore
