"""What we need from inside Ansible's templating. Each part falls back to the slow, safe way if Ansible changes."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

# Lookups, and the filters and tests whose answer can change while the inventory stays the same.
_VOLATILE = re.compile(
    r"\b(lookup|query|q|now)\s*\(|\{%[-+]?\s*(include|import|from)\b"
    r"|(\||\bis\s+(not\s+)?|\b(map|select|reject)\s*\(\s*['\"])\s*(ansible\.builtin\.)?"
    r"(random|shuffle|strftime|expandvars|realpath|fileglob|(link_)?exists|(is_)?(same_)?(file|dir|directory|link|mount))\b"
)
_NUMBER = re.compile(r"[-+]?[\d.][\w.:+-]*")


def unrendered(variables: Mapping[str, Any]) -> Mapping[str, Any]:
    """A host's variables as they were written: templates not run, and vaulted values not decrypted."""
    written: Mapping[str, Any] = getattr(variables, "_vars", variables)
    return written


def variables_of(name: str, hostvars: Mapping[str, Mapping[str, Any]]) -> Mapping[str, Any]:
    """``hostvars[name]``, but its templates may use ``hostvars`` themselves, as they may in a task on that host."""
    variables = hostvars[name]
    if (written := unrendered(variables)) is not variables and isinstance(written, dict):
        written["hostvars"] = hostvars
    return variables


def as_written(value: Any) -> Any:
    """A number's own text where YAML changed it, for YAML 1.1 makes 8 of ``010`` and 90 of ``1:30``."""
    if isinstance(value, list):
        return [as_written(each) for each in value]
    if isinstance(value, dict):
        return {key: as_written(each) for key, each in value.items()}
    if not isinstance(value, int | float) or type(value) in (bool, int, float):
        return value
    with suppress(ImportError, AttributeError, OSError, IndexError):
        from ansible._internal._datatag._tags import Origin

        origin = Origin.get_tag(value)
        if origin.path and origin.line_num and origin.col_num:
            line = _lines(str(origin.path))[origin.line_num - 1]
            token = _NUMBER.match(re.sub(r"^&\S+\s+", "", line[origin.col_num - 1 :]))
            # A number that a template worked out carries the place of that template.
            if token and _yaml_value(token[0]) == value:
                return token[0]
    return value


@lru_cache(maxsize=64)
def _lines(path: str) -> list[str]:
    return Path(path).read_text("utf-8-sig", errors="replace").split("\n")


@lru_cache(maxsize=1024)
def _yaml_value(token: str) -> object:
    import yaml

    with suppress(yaml.YAMLError, ValueError):
        return yaml.safe_load(token)
    return None


class Templates:
    """The templates that were run."""

    def __init__(self) -> None:
        self.volatile = False  # one of them reads something that we cannot watch, or we could not tell


@contextmanager
def shared_templates() -> Iterator[Templates]:
    """Compile each template once. Ansible does it again for every host, which is most of the cost of a large site."""
    seen = Templates()
    try:
        from ansible._internal._templating._engine import TemplateEngine

        original = TemplateEngine._compile_template
    except (ImportError, AttributeError):
        seen.volatile = True
        yield seen
        return
    from jinja2 import Template

    compiled: dict[tuple[str, str], Any] = {}

    def compile_once(engine: Any, template: str, *options: Any, **named: Any) -> Any:
        key = (template, repr((options, named)))
        if key in compiled:
            return compiled[key]
        seen.volatile |= bool(_VOLATILE.search(template))
        result = original(engine, template, *options, **named)
        # What comes back for a syntax error belongs to one engine.
        if isinstance(result, Template):
            compiled[key] = result
        return result

    TemplateEngine._compile_template = compile_once
    try:
        yield seen
    finally:
        TemplateEngine._compile_template = original
