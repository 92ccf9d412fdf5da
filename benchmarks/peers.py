"""Run R scripts. The environment variable RSCRIPT names the Rscript to use."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).parent


def run_r(script, *arguments, threads=1):
    """Run one of this folder's R scripts, and return what it prints."""
    command = [os.environ.get("RSCRIPT", "Rscript"), HERE / script, *map(str, arguments)]
    limits = {"OPENBLAS_NUM_THREADS": str(threads), "OMP_NUM_THREADS": str(threads)}
    done = subprocess.run(command, env=os.environ | limits, stdout=subprocess.PIPE, check=True)
    return done.stdout.decode()
