"""A parser library that cannot be loaded gives an error that says what to do."""

import os
import subprocess
import sys

import pytest

RUN_LINT = "import sys; from sqlpolicy.cli.main import main; sys.exit(main(['lint']))"


@pytest.mark.parametrize("error", ["ImportError", "OSError", "AttributeError"])
def test_the_command_names_the_package_and_the_cause(tmp_path, error):
    (tmp_path / "postgast").mkdir()
    (tmp_path / "postgast/__init__.py").touch()
    (tmp_path / "postgast/native.py").write_text(f"raise {error}('the cause')")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = subprocess.run([sys.executable, "-c", RUN_LINT], env=environment, capture_output=True, text=True)
    assert done.returncode == 2
    assert "postgast, cannot be loaded: the cause" in done.stderr
    assert "Traceback" not in done.stderr
