"""Run the peers, each in a process of its own.

The environment variables RSCRIPT and PEER_PYTHON name the Rscript that has gss and mgcv, and
the Python that has gamrs.
"""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).parent


def run_script(script, *arguments, threads=1):
    """Run one of this folder's scripts, and return what it prints."""
    variable, default = (
        ("RSCRIPT", "Rscript") if script.endswith(".R") else ("PEER_PYTHON", "python")
    )
    command = [os.environ.get(variable, default), HERE / script, *map(str, arguments)]
    limits = {"OPENBLAS_NUM_THREADS": str(threads), "OMP_NUM_THREADS": str(threads)}
    done = subprocess.run(command, env=os.environ | limits, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.decode()[-2000:])
    return done.stdout.decode()
