"""Generated `0.2.0/renamed-settings`, with the code of that release. It is not run again."""

import shutil
from pathlib import Path

from tests.released.make_0_1_0 import run_command

COMMANDS = [
    "tune groups --method counts-lp --trials 3",
    "run groups --method counts-lp --set cost=2 --set onward=0.5",
    "run groups --method descriptors --method gbdt-nfa --set share=0.5 --set trees=8",
]

if __name__ == "__main__":
    for command in COMMANDS:
        run_command(*command.split(), "--out", "renamed-settings")
    Path("renamed-settings/results/.lock").unlink()
    shutil.rmtree("renamed-settings/results/.unfinished")
