"""`python -m tests.lowest_versions` installs hgbench on the lowest releases that it declares."""

import re
import subprocess
import sys
import tomllib
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).parents[1]


def list_pinned_requirements():
    """Pin each lower bound except torch's, whose older builds install gigabytes of CUDA."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = chain(project["dependencies"], *project["optional-dependencies"].values())
    bounds = (re.match(r"(.+?)>=([\d.]+)", requirement) for requirement in requirements)
    return [f"{bound[1]}=={bound[2]}" for bound in bounds if bound and bound[1] != "torch"]


if __name__ == "__main__":
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "-e",
            f"{ROOT}[test]",
            *list_pinned_requirements(),
        ],
        check=True,
    )
