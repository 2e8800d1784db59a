"""The `harmonium` command. It stands outside the package, so that it starts without importing scikit-learn."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).with_name("harmonium") / "bin" / "harmonium"
    # Python ignores this signal, and a program inherits that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # The program has this interpreter read workbooks and Parquet files for it.
    os.environ["HARMONIUM_PYTHON"] = sys.executable
    os.execv(program, [str(program), *sys.argv[1:]])
