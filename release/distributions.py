"""Which installed Python packages belong in the single file: those that pyproject.toml depends on, and theirs."""

import importlib.util
import pkgutil
import sys
import tomllib
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
OWN_PACKAGES: list[str] = PROJECT["tool"]["scikit-build"]["wheel"]["packages"]
# Large parts of our dependencies that kcpp never reaches, as a test checks.
_UNUSED = {"click", "fsspec", "hf-xet", "markdown-it-py", "pygments", "tokenizers"}
_UNUSED_MODULES = (
    *("distutils", "pydoc_data", "numpy.f2py", "numpy.testing", "pydantic.v1", "pydantic.mypy"),
    *("PIL._avif", "PIL._imagingft"),
)
_USED_OF_THE_HUB = ("constants", "errors", "utils")


def needed() -> set[str]:
    seen: set[tuple[str, str]] = set()

    def visit(requirements: list[str], extra: str) -> None:
        for requirement in map(Requirement, requirements):
            name = canonicalize_name(requirement.name)
            if name in _UNUSED or (requirement.marker and not requirement.marker.evaluate({"extra": extra})):
                continue
            for each in {"", *requirement.extras}:
                if (name, each) not in seen:
                    seen.add((name, each))
                    visit(metadata.requires(name) or [], each)

    visit(PROJECT["project"]["dependencies"], "")
    return {name for name, _extra in seen}


def owners_of(modules: Iterable[str]) -> set[str]:
    owners = metadata.packages_distributions()
    names = (name for module in modules for name in owners.get(module.partition(".")[0], ()))
    return needed().intersection(map(canonicalize_name, names))


def unused_modules() -> list[str]:
    hub = importlib.util.find_spec("huggingface_hub")
    parts = [module.name for module in pkgutil.iter_modules(hub.submodule_search_locations)] if hub else []
    unused_parts = (part for part in parts if not part.startswith("_") and part not in _USED_OF_THE_HUB)
    return [*_UNUSED_MODULES, *(f"huggingface_hub.{part}" for part in unused_parts)]


def foreign_modules() -> list[str]:
    """Whatever else is installed, such as the tests' PyTorch, which an optional import would otherwise draw in."""
    wanted = needed()
    return sorted(
        module
        for module, owners in metadata.packages_distributions().items()
        if wanted.isdisjoint(map(canonicalize_name, owners))
        and module not in (*OWN_PACKAGES, *sys.stdlib_module_names, "PyInstaller")
        and module.isidentifier()
    )
