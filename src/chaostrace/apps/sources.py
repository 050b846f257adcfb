"""What a user's own application is made of, so that a change to it can be noticed."""

import ast
import hashlib
import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from chaostrace.apps import explaining_mistakes, load_app, source_of
from chaostrace.apps.spec import App

_TASKS = 5


def digests(name: str, seed: int) -> dict[str, str]:
    """A digest of each part of the application, by the name that a message gives that part."""
    app = load_app(name)
    with explaining_mistakes(name):
        prompts = [task.prompt for task in itertools.islice(app.tasks(seed), _TASKS)]
        files = dict(files_of(source_of(name).partition(":")[0]))
    # These are taken as they were loaded, since they may come from anywhere, such as a variable or a database.
    parts = files | {"its prompts": ascii(_wording(app)).encode(), "its tasks": ascii(prompts).encode()}
    return {part: hashlib.sha256(content).hexdigest() for part, content in parts.items()}


def _wording(app: App) -> list[object]:
    return [
        [(agent.name, agent.description, agent.instructions, sorted(agent.tools)) for agent in app.agents],
        [(tool.__name__, tool.__doc__) for tool in app.tools],
        [(guardrail.name, guardrail.policy) for guardrail in app.guardrails],
    ]


def files_of(module: str) -> Iterator[tuple[str, bytes]]:
    """The user's modules that `module` imports, directly or not, and the files beside them that they name.

    The whole folder would not do, since it also holds what a command writes, such as reports and data sets.
    """
    first = Path(sys.modules[module].__file__ or "")
    root = first.parents[module.count(".") + (first.name == "__init__.py")]
    # Beside an installed package lies every library, and those are not the user's.
    own = root / module.partition(".")[0] if root.name in ("site-packages", "dist-packages") else root
    waiting, seen = [first], {first}
    while waiting:
        file = waiting.pop()
        yield file.relative_to(root).as_posix(), (content := file.read_bytes())
        try:
            nodes = list(ast.walk(ast.parse(content))) if file.suffix == ".py" else []
        except (SyntaxError, ValueError):  # It may be a template, or a module that is never really imported.
            continue
        packages = (folder / "__init__.py" for folder in file.parents if folder != root)
        paths = (*packages, *_imported(nodes, file, root), *_named(nodes, file.parent))
        mentioned = set(filter(os.path.isfile, paths)) - seen
        seen |= mentioned
        waiting += [each for each in mentioned if each.is_relative_to(own)]


def _imported(nodes: Sequence[ast.AST], file: Path, root: Path) -> Iterator[Path]:
    """Where each import would be found. One inside a function counts too, though it has not run yet."""
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            level = getattr(node, "level", 0)
            path = file.parents[level - 1] if level else root
            for name in filter(None, f"{getattr(node, 'module', None) or ''}.{alias.name}".split(".")):
                path /= name
                yield from (path.with_suffix(".py"), path / "__init__.py")


def _named(nodes: Sequence[ast.AST], folder: Path) -> Iterator[Path]:
    """Each string as a path from the module's folder, and from any folder there that another string names."""
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    texts = {text for text in texts if ".." not in text and not text.startswith("/")}
    folders = {folder, *filter(os.path.isdir, (folder / text for text in texts))}
    return (each / text for each in folders for text in texts)
