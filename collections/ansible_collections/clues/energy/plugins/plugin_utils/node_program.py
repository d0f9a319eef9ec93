"""The package `agent` as a zip file that Python can run."""

import base64
import io
import zipfile
from pathlib import Path

_PACKAGE = Path(__file__).parents[1] / "module_utils" / "agent"
_MAIN = b"import sys\n\nfrom clues_agent.main import main\n\nsys.exit(main(sys.argv[1:]))\n"


def archive() -> str:
    """In Base64. The same sources always give the same bytes."""
    files = {f"clues_agent/{path.relative_to(_PACKAGE)}": path.read_bytes() for path in _PACKAGE.rglob("*.py")}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, source in sorted({**files, "__main__.py": _MAIN}.items()):
            zipped.writestr(zipfile.ZipInfo(name), source, zipfile.ZIP_DEFLATED)
    return base64.b64encode(buffer.getvalue()).decode()
