"""Running code in a fresh interpreter, with an environment of its own."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

#: How far the network's 16-bit products may take a result from its value in floats, as a share
#: of the range.
ROUNDING = 1e-3


def run_python(code, given=None, **environment):
    tests = str(Path(__file__).parent)
    command = [sys.executable, "-c", f"import sys; sys.path.append({tests!r})\n{code}"]
    environment = os.environ | environment
    done = subprocess.run(command, input=given, env=environment, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def in_floats(call):
    """The result of a call that pickles, with the baseline kernels, which use no integers."""
    code = "import pickle; pickle.dump(pickle.load(sys.stdin.buffer)(), sys.stdout.buffer)"
    return pickle.loads(run_python(code, pickle.dumps(call), DESPECKLE_SIMD="baseline"))


def both_ways(call):
    """The result in floats, once the result with this CPU's own kernels is seen to be near it."""
    exact, own = in_floats(call), call()
    assert abs(own - exact).max() <= ROUNDING * (exact.max() - exact.min())
    return exact
