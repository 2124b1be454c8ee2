"""Makes a release's golden set: `python tests/golden/make_release.py CHECKOUT tests/golden/release-N`.

CHECKOUT is that release's source, in which `make test` has installed Pi. Its own library, workers, extension
and test support do the work, on a scripted model. A set is made once, and never changed.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

# Sessions store their folder, so it is one that tells nothing about the machine.
SCRATCH = Path("/tmp/golden")


def main(checkout, target):
    target.mkdir()
    SCRATCH.mkdir()
    path = os.pathsep.join(str(checkout / folder) for folder in (".", "events", "workers"))
    try:
        script = Path(__file__).resolve().with_name("release_story.py")
        env = os.environ | {"PYTHONPATH": path}
        subprocess.run([sys.executable, script, SCRATCH, target], env=env, cwd=SCRATCH, check=True)
        with tarfile.open(target / "disk.tar.gz", "w:gz") as archive:
            for name in ("home/redis", "home/archive", "project/.pi"):
                archive.add(SCRATCH / name, name, filter=anonymous)
        files = [*target.rglob("*"), *SCRATCH.glob("home/redis/**/*"), *SCRATCH.glob("home/archive/**/*")]
        own = [checkout, (checkout / "pi/node_modules").resolve(), Path(sys.prefix), Path.home()]
        pattern = re.compile(b"|".join(re.escape(bytes(folder) + b"/") for folder in own))
        if leaks := [str(file) for file in files if file.is_file() and pattern.search(file.read_bytes())]:
            sys.exit(f"a path of this machine is in {', '.join(leaks)}")
    finally:
        shutil.rmtree(SCRATCH)


def anonymous(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
