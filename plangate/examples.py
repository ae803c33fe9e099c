"""Makes the examples' folder importable as `plangate.examples`, so that it never takes the name `examples`."""

from pathlib import Path

# A wheel has the folder inside the package, and a checkout has it beside it.
_PACKAGE = Path(__file__).resolve().parent
__path__ = [str(_PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent / "examples")]
