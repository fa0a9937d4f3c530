"""Loads the parts of the package postgast that are used: its build of libpg_query, and the scanner's messages."""

from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

from sqlpolicy.errors import SqlPolicyError


def postgast_module(name: str) -> Any:
    """Load one module of postgast by itself.

    `import postgast` would also load protobuf and build hundreds of classes, which takes a fifth of a short command's
    time. The modules that are asked for here import nothing else of their package.
    """
    try:
        package = find_spec("postgast")
        spec = PathFinder.find_spec(name, package.submodule_search_locations or []) if package else None
        if not spec or not spec.loader:
            raise ModuleNotFoundError(f"No module named 'postgast.{name}'")
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
    except Exception as error:  # A missing package, library or symbol and a wrong protobuf each raise another class.
        raise SqlPolicyError(
            f"the SQL parser, the package postgast, cannot be loaded: {error}\n"
            "Reinstall it with `pip install --force-reinstall --only-binary postgast 'postgast>=0.2,<0.3'`. It has "
            "wheels for CPython 3.10 to 3.14 on Linux (x86-64 and ARM64), macOS (Apple silicon) and Windows (x86-64)."
        ) from error
    return module
