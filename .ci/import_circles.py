"""Fails if modules of one crate import each other in a circle.

Modules with the same parent are compared, each together with its own submodules. A name that the
parent re-exports counts for the module that defines it. Unit tests may import anything.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Name = tuple[str, ...]

TEST_MODULE = re.compile(r"^#\[cfg\(test\)\]\n(?:pub\S* )?mod \w+ \{.*?^\}", re.M | re.S)
TEST_FILE = re.compile(r"^#\[cfg\(test\)\]\n(?:pub\S* )?mod (\w+);", re.M)
COMMENT = re.compile(r"^\s*//.*|pub\(in [\w:]+\)", re.M)
USE = re.compile(r"^\s*(?:pub\S* )?use ([^;]+);", re.M)
QUALIFIED = re.compile(r"\b(?:crate|super)(?:::\w+)+")


def expand(tree: str) -> Iterator[tuple[Name, str]]:
    """Each path of a `use` tree, with the name that it binds."""
    prefixes: list[Name] = [()]
    for text, delimiter in re.findall(r"([^{},]*)([{},]|$)", tree):
        path, _, alias = text.strip().partition(" as ")
        words = prefixes[-1] + tuple(word for word in path.split("::") if word not in ("", "self"))
        if delimiter == "{":
            prefixes.append(words)
        elif path:
            yield words, alias or words[-1]
        if delimiter == "}":
            prefixes.pop()


def read_modules(source: Path) -> dict[Name, str]:
    modules: dict[Name, str] = {}
    for file in sorted(source.rglob("*.rs")):
        name = file.relative_to(source).with_suffix("").parts
        name = name[:-1] if name[-1] in ("lib", "main", "mod") else name
        modules[name] = modules.get(name, "") + file.read_text()
    tests = {(*name, test) for name, text in modules.items() for test in TEST_FILE.findall(text)}
    return {
        name: COMMENT.sub("", TEST_MODULE.sub("", text))
        for name, text in modules.items()
        if not any(name[: len(test)] == test for test in tests)
    }


def defining_module(modules: dict[Name, str], module: Name, path: Name) -> Name:
    for index, word in enumerate(path):
        if word == "crate":
            module = ()
        elif word == "super":
            module = module[:-1]
        elif (*module, word) in modules:
            module = (*module, word)
        elif index > 0:
            uses = (use for tree in USE.findall(modules.get(module, "")) for use in expand(tree))
            origin = next((origin for origin, bound in uses if bound == word), None)
            return module if origin is None else defining_module(modules, module, origin)
        else:
            break
    return module


def find_circle(source: Path) -> list[Name]:
    modules = read_modules(source)
    imports: dict[Name, set[Name]] = defaultdict(set)
    for module, text in modules.items():
        paths = [path for tree in USE.findall(text) for path, _ in expand(tree)]
        paths += [tuple(path.split("::")) for path in QUALIFIED.findall(USE.sub("", text))]
        for target in (defining_module(modules, module, path) for path in paths):
            pairs = enumerate(zip(module, target, strict=False), start=1)
            if depth := next((depth for depth, (own, other) in pairs if own != other), None):
                imports[module[:depth]].add(target[:depth])
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def main(sources: list[str]) -> int:
    circles = [(source, circle) for source in sources if (circle := find_circle(Path(source)))]
    for source, circle in circles:
        print(f"{source}: {' imports '.join('::'.join(name) for name in circle)}", file=sys.stderr)
    return 1 if circles else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
