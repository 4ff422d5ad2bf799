"""Optional dependencies, and the command that installs a missing one."""

import json
from importlib import metadata
from importlib.util import find_spec

from paircore.errors import SetupError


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
    missing = [module for module in ("torch", "transformers", "onnx") if find_spec(module) is None]
    if missing:
        raise SetupError(
            f"Training an encoder needs {', '.join(missing)}. Run: {install_command('train')}\n"
            "Or use --preset fast, which needs none of them."
        )
