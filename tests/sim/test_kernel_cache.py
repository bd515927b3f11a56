import os
import shutil
import subprocess
import sys

from icdp import errors, workers
from icdp.scene import kernels

HEADER = "from icdp.scene.kernels import inner, kernel\n"


def test_an_edit_to_an_imported_kernel_takes_effect(tmp_path):
    package = tmp_path / "icdp/scene"
    package.mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    for module in (errors, workers):
        shutil.copy(module.__file__, package.parent)
    shutil.copy(kernels.__file__, package)
    (package / "caller.py").write_text(f"{HEADER}from icdp.scene.callee import value\nget = kernel(lambda: value())\n")

    def run(value):
        (package / "callee.py").write_text(f"{HEADER}value = inner(lambda: {value})\n")
        script = "from icdp.scene.caller import get; print(get(), len(get.stats.cache_hits))"
        environment = os.environ | {"ICDP_CACHE": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, env=environment, text=True)

    assert [run(value).split() for value in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
