"""The shape of the code, and of what is installed."""

import ast
import subprocess
import sys

from tests.data.make_released import options
from tests.helpers import ROOT, TINY_DRAFT, texture_call

LAYERS = [
    *(
        "errors",
        "heartbeat",
        "tuning",
        "presets",
        "settings",
        "row_settings",
        "redaction",
        "files",
        "hashing",
        "arrays",
        "memo",
        "recent",
        "parsing",
    ),
    *("materials", "scene", "render", "layout", "models", "vision", "references", "export"),
    "labelling",
    *("package", "frames"),
    *("metrics", "report", "tasks", "methods", "demo", "flow", "api", "cli", "__main__"),
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield node.module.split(".")
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_imports_point_one_way_and_only_its_executor_knows_ray():
    for path in (ROOT / "customtex").rglob("*.py"):
        layer = path.relative_to(ROOT / "customtex").parts[0].removesuffix(".py")
        for package, *inner in imports(path) if layer != "__init__" else ():
            assert package != "ray" or path.parent.match("flow/executors/ray"), path
            assert package != "unittest", path
            if package == "customtex" and inner and inner != ["metrics", "catalog"]:
                assert LAYERS.index(inner[0]) <= LAYERS.index(layer), (path, inner)


def test_importing_and_asking_for_help_load_nothing_heavy():
    program = "import sys, customtex.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"torch", "ray", "numpy", "pandas", "pydantic"} & set(loaded)


def test_a_draft_from_the_command_line_imports_no_large_library_that_it_does_not_use(inputs):
    program = """
import sys
from customtex.cli import app
app(sys.argv[1:], standalone_mode=False)
print(*sys.modules)
import numpy
numpy.testing.assert_equal(1, 1)
"""
    settings = TINY_DRAFT | {"metrics": "none", "previews": "none", "obj": False}
    call = texture_call(inputs) + options(settings)
    output = subprocess.check_output([sys.executable, "-c", program, *call], text=True)
    unused = {"torch", "ray", "pandas", "pyarrow", "numpy.f2py", "numpy.testing"}
    assert not unused & set(output.split())


def test_private_modules_of_the_model_libraries_are_imported_only_by_their_adapters():
    for path in (ROOT / "customtex").rglob("*.py"):
        for package, *inner in imports(path):
            is_private = any(name.startswith("_") for name in inner)
            if is_private and package in ("torch", "diffusers", "transformers", "peft"):
                assert path == ROOT / f"customtex/models/adapters/{package}.py"
