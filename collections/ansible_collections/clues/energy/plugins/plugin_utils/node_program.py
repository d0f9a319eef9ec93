"""The programs that are installed on nodes, each as a zip file that Python can run."""

import base64
import hashlib
import io
import zipfile
from pathlib import Path

_UTILS = Path(__file__).parents[1] / "module_utils"
_MAIN = "import sys\n\nfrom {} import main\n\nsys.exit(main(sys.argv[1:]))\n"
# No more than it needs: a change to any of these keeps nodes awake until the role has run again.
_OF_NODE = ("node_main", "sleeping", "readiness", "program", "mac")
_OF_AGENT = ("__init__", "config", "errors", "grant", "owner", "processes")


def archive() -> str:
    """`clues-checkpoint`, which is the package `agent`."""
    package = _UTILS / "agent"
    files = {f"clues_agent/{path.relative_to(package)}": path.read_bytes() for path in package.rglob("*.py")}
    return _zipped(files, "clues_agent.main")


def node_archive() -> str:
    """`clues-node`."""
    return _zipped(_node_sources(), "clues_node.node_main")


def node_digest() -> str:
    """Of the sources, since controllers' zlibs may pack them differently."""
    return hashlib.sha256(b"\0".join(_node_sources().values())).hexdigest()


def _node_sources() -> dict[str, bytes]:
    names = (*_OF_NODE, *(f"agent/{name}" for name in _OF_AGENT))
    files = {f"clues_node/{name}.py": (_UTILS / f"{name}.py").read_bytes() for name in names}
    return {"clues_node/__init__.py": b"", **files}


def _zipped(files: dict[str, bytes], main: str) -> str:
    """In Base64. The same sources always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, source in sorted({**files, "__main__.py": _MAIN.format(main).encode()}.items()):
            zipped.writestr(zipfile.ZipInfo(name), source, zipfile.ZIP_DEFLATED)
    return base64.b64encode(buffer.getvalue()).decode()
