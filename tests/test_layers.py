import ast
from pathlib import Path

import pytest

import goalward

PACKAGE_DIRECTORY = Path(goalward.__file__).parent
LAYERS = [
    {"support"},
    {"numerics", "tables"},
    {"agent", "scene", "tracks"},
    {"filtering", "frames", "model"},
    {"inputs", "io", "planning"},
    {"forecasting", "subgoals", "teleoperation"},
    {"goals"},
    {"inference"},
    {"evaluate", "learning", "simulation"},
    {"batch", "plots"},
    {"reports"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
LAYER_INDICES = {name: index for index, names in enumerate(LAYERS) for name in names}
DECLARED_UPWARD_IMPORTS = [("support/results.py", "goalward")]


def list_imported_modules(source, relative_path):
    """Return the absolute name of every module and member that `source` imports."""
    modules = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parts = ["goalward", *relative_path.parts][: -node.level] if node.level else []
            if node.module:
                parts.append(node.module)
            modules += [".".join([*parts, alias.name]) for alias in node.names]
    return modules


def get_top_level_name(module):
    """Return the subpackage that holds `module`, or "__init__" for a public name of the package itself."""
    name = [*module.split("."), "__init__"][1]
    return name if name in LAYER_INDICES else "__init__"


def list_upward_imports(source, relative_path):
    importer = Path(relative_path.parts[0]).stem
    upward_imports = []
    for module in list_imported_modules(source, relative_path):
        if module.split(".")[0] != "goalward":
            continue
        imported = get_top_level_name(module)
        if imported != importer and LAYER_INDICES[imported] >= LAYER_INDICES[importer]:
            upward_imports.append((relative_path.as_posix(), module))
    return upward_imports


def read_sources():
    paths = sorted(PACKAGE_DIRECTORY.rglob("*.py"))
    return [(path.read_text("utf-8"), path.relative_to(PACKAGE_DIRECTORY)) for path in paths]


def test_imports_point_down_only():
    upward_imports = [entry for source, path in read_sources() for entry in list_upward_imports(source, path)]
    assert upward_imports == DECLARED_UPWARD_IMPORTS


@pytest.mark.parametrize(
    "statement",
    [
        "import goalward",
        "import goalward.cli",
        "import goalward.inference.crowd as crowd",
        "lazy import goalward.plots",
        "from goalward import Observer",
        "from goalward import learning",
        "from goalward.tracks import Tracks",
        "from ..inference import crowd",
        "from .. import goals",
        "def load():\n    from goalward.cli import main",
    ],
)
def test_every_form_of_upward_import_is_detected(statement):
    assert len(list_upward_imports(statement, Path("scene/goal.py"))) == 1


def test_only_numerics_imports_numba():
    importers = {
        path.parts[0]
        for source, path in read_sources()
        for module in list_imported_modules(source, path)
        if module.split(".")[0] in ("numba", "llvmlite")
    }
    assert importers == {"numerics"}
