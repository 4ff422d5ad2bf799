"""Optional dependencies, and the command that installs a missing one."""

import json
from importlib import metadata
from importlib.util import find_spec

from paircore.errors import SetupError

_MODULES = {
    "train": ("torch", "transformers", "onnx"),
    "serve": ("fastapi", "fastapi_offline", "prometheus_client", "uvicorn"),
    "ray": ("ray", "pandas"),
}


def install_command(extra: str) -> str:
    """The command for this very installation, since the name alone would find nothing on PyPI."""
    try:
        origin = json.loads(metadata.distribution("labelpair").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    if "url" not in origin:
        return f'pip install ".[{extra}]"'
    if origin.get("dir_info", {}).get("editable"):
        return f'pip install -e "labelpair[{extra}] @ {origin["url"]}"'
    system = f"{origin['vcs_info']['vcs']}+" if "vcs_info" in origin else ""
    return f'pip install "labelpair[{extra}] @ {system}{origin["url"]}"'


def require_training() -> None:
    require_extra("train", "Training an encoder", "\nOr use --preset fast, which needs none of them.")


def require_extra(extra: str, purpose: str, alternative: str = "") -> None:
    if missing := [module for module in _MODULES[extra] if find_spec(module) is None]:
        raise SetupError(f"{purpose} needs {', '.join(missing)}. Run: {install_command(extra)}{alternative}")
