"""Write the references of the commands, the Python API and the settings: `python docs/generate.py`."""

import ast
import inspect
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from typer.main import get_command

import labelpair
from labelpair.cli import app
from paircore.settings.schema import Settings

REFERENCE = Path(__file__).parent / "reference"
_MARKER = "<!-- docs/generate.py writes everything below this line. -->\n"
_SHARED_BY = 5
"""An option that this many commands have is described once."""
_LONGEST_SIGNATURE = 100
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def pages() -> dict[Path, str]:
    """Each reference as it should be: its own introduction, and then what the source says."""
    texts = {}
    for name, blocks in {"cli": _cli(), "python": _python(), "settings": _settings()}.items():
        path = REFERENCE / f"{name}.md"
        introduction = path.read_text(encoding="utf-8").partition(_MARKER)[0]
        texts[path] = "\n\n".join([introduction + _MARKER.strip(), *filter(None, blocks)]) + "\n"
    return texts


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    lines = [header, ["---"] * len(header), *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if cells else ""


def _cli() -> Iterator[str]:
    root = get_command(app)
    commands = [(context, _options(context)) for context in _commands(root.context_class(root))]
    uses = Counter(option for _, options in commands for option in options)
    shared = [option for option, count in uses.items() if count >= _SHARED_BY]
    for context, options in commands:
        name, arguments = context.command_path.strip(), _arguments(context)
        yield f"## {name}"
        yield inspect.cleandoc(context.command.help)
        yield f"```text\n{' '.join(['labelpair', name, *arguments, '[OPTIONS]'])}\n```"
        own = [*arguments.items(), *(option for option in options if option not in shared)]
        yield _table(["Argument or option", "Meaning"], ([f"`{key}`", text] for key, text in own))
        if names := [f"`{option[0].split()[0]}`" for option in options if option in shared]:
            yield f"[Shared options](#shared-options): {', '.join(names)}."
    yield "## Shared options"
    yield _table(["Option", "Meaning"], ([f"`{key}`", text] for key, text in shared))


def _commands(context: Any) -> Iterator[Any]:
    if not hasattr(context.command, "commands"):
        yield context
    for name, command in getattr(context.command, "commands", {}).items():
        yield from _commands(command.context_class(command, context, name))


def _arguments(context: Any) -> dict[str, str]:
    return {each.metavar: each.help for each in context.command.params if each.param_type_name == "argument"}


def _options(context: Any) -> list[tuple[str, str]]:
    options = [each for each in context.command.params if each.param_type_name == "option"]
    return [record for each in options if (record := each.get_help_record(context))]


def _python() -> Iterator[str]:
    members = [getattr(labelpair, name) for name in labelpair.__all__]
    for member in sorted(members, key=lambda each: (inspect.isclass(each), _is_error(each))):
        (node,) = ast.parse(inspect.getsource(member)).body
        assert isinstance(node, ast.FunctionDef | ast.ClassDef)
        yield f"## {node.name}"
        yield from _function(node, node.name) if isinstance(node, ast.FunctionDef) else _class(node)


def _is_error(member: object) -> bool:
    return isinstance(member, type) and issubclass(member, Exception)


def _class(node: ast.ClassDef) -> Iterator[str]:
    yield _docstring(node)
    if node.bases:
        yield f"Derives from {', '.join(f'`{ast.unparse(base)}`' for base in node.bases)}."
    if "Args:" not in (ast.get_docstring(node) or ""):
        yield _table(["Attribute", "Type", "Meaning"], _attributes(node))
    for method in (each for each in node.body if isinstance(each, ast.FunctionDef)):
        # Only an estimator is constructed by its user.
        if method.name == "__init__" and node.bases:
            yield from _function(method, node.name)
        elif not method.name.startswith("_") and not _is_property(method):
            yield f"### {node.name}.{method.name}"
            yield from _function(method, method.name)


def _attributes(node: ast.ClassDef) -> Iterator[list[str]]:
    for each, following in pairwise([*node.body, None]):
        if isinstance(each, ast.AnnAssign) and not (name := ast.unparse(each.target)).startswith("_"):
            text = ast.literal_eval(following.value) if isinstance(following, ast.Expr) else ""
            yield [f"`{name}`", f"`{ast.unparse(each.annotation)}`", text]
        elif isinstance(each, ast.FunctionDef) and _is_property(each) and not each.name.startswith("_"):
            yield [f"`{each.name}`", f"`{_returns(each)}`", ast.get_docstring(each) or ""]


def _is_property(node: ast.FunctionDef) -> bool:
    return any(ast.unparse(decorator).endswith("property") for decorator in node.decorator_list)


def _returns(node: ast.FunctionDef) -> str:
    return ast.unparse(node.returns).strip("'") if node.returns else "None"


def _function(node: ast.FunctionDef, name: str) -> Iterator[str]:
    # The source's annotations keep their short aliases, which `inspect.signature` would expand.
    text = re.sub(r"^(self|cls)(, )?", "", ast.unparse(node.args)).replace("=", " = ").replace("'", '"')
    if len(name + text + _returns(node)) > _LONGEST_SIGNATURE:
        text = "\n" + "".join(f"    {each},\n" for each in re.split(r", (?=\*|\w+:)", text))
    result = "" if node.name == "__init__" else f" -> {_returns(node)}"
    yield f"```python\n{name}({text}){result}\n```"
    yield _docstring(node)


def _docstring(node: ast.FunctionDef | ast.ClassDef) -> str:
    """Google's style as Markdown."""
    text = re.sub(r"\n {8}", " ", ast.get_docstring(node) or "")
    text = re.sub(r"^(Returns|Raises):\n +", r"**\1:** ", text.replace("Args:\n", ""), flags=re.MULTILINE)
    return re.sub(r"\n {4}", "\n", re.sub(r"^ {4}(\**\w+):", r"- `\1`:", text, flags=re.MULTILINE))


def _settings() -> Iterator[str]:
    schema = Settings.model_json_schema()
    sections = {name: field for name, field in schema["properties"].items() if _section(field)}
    yield "## Top level"
    yield _settings_table("", {k: v for k, v in schema["properties"].items() if k not in sections})
    for name, field in sections.items():
        section = schema["$defs"][_section(field)]
        yield f"## {name}"
        yield field.get("description") or section.get("description", "")
        yield _settings_table(f"{name}.", section["properties"])


def _section(field: dict[str, Any]) -> str:
    return str(field.get("items", field).get("$ref", "")).rpartition("/")[2]


def _settings_table(prefix: str, fields: dict[str, Any]) -> str:
    rows = (
        [f"`{prefix}{name}`", _default(field.get("default")), _values(field), field.get("description", "")]
        for name, field in fields.items()
    )
    return _table(["Setting", "Default", "Values", "Meaning"], rows)


def _default(value: object) -> str:
    """In TOML's spelling."""
    return "" if value is None else f"`{json.dumps(value, ensure_ascii=False).replace(': ', ' = ')}`"


def _values(field: dict[str, Any]) -> str:
    if "anyOf" in field:
        return " or ".join(_values(each) for each in field["anyOf"] if each.get("type") != "null")
    if "enum" in field:
        return ", ".join(f"`{each}`" for each in field["enum"])
    if field["type"] == "array":
        return f"list: {_values(field.get('items') or field['prefixItems'][0])}"
    bounds = ", ".join(f"{sign} {field[key]}" for key, sign in _BOUNDS.items() if key in field)
    return f"{field.get('format') or field['type'].replace('object', 'table')} {bounds}".strip()


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content, encoding="utf-8")
