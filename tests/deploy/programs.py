"""Running the outside programs that deploy/test-tools installs."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from tests.support import require

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "streampz"


def program(name):
    path = shutil.which(name)
    require(path, f'{name} is not installed; export PATH="$(deploy/test-tools):$PATH"')
    return path


def run(name, *arguments, check=True, **options):
    done = subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


@contextmanager
def running(name, *arguments, log, **options):
    """A server, killed on leaving. Its log is printed if the block fails."""
    with log.open("w") as output:
        process = subprocess.Popen([program(name), *map(str, arguments)], stdout=output, stderr=output, **options)
    try:
        yield process
    except Exception:
        print(log.read_text()[-3000:])
        raise
    finally:
        process.kill()
        process.wait()


def get(port, path):
    """The body of a successful reply from a local port, or None."""
    try:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=30) as reply:
            return reply.read().decode() or "empty"
    except OSError:
        return None
