"""`make dist`: add this source's release to a folder that install.sh can install from."""

import argparse
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent
OLDEST_PYTHON = "3.11"


def pip(*arguments: str | Path, **variables: str) -> None:
    command = [sys.executable, "-m", "pip", *map(str, arguments), "--quiet", "--no-deps"]
    if subprocess.run(command, env=os.environ | variables).returncode:
        sys.exit("pip failed, as it says above. No release was changed.")


def build(folder: Path, other_wheels: str) -> str:
    """Returns the version."""
    pip("wheel", "--wheel-dir", folder, ROOT.absolute(), KNOOT_PURE_PYTHON="0")
    if not any(folder.glob("*-any.whl")):  # which it is already where there is no compiler
        pip("wheel", "--wheel-dir", folder, ROOT.absolute(), KNOOT_PURE_PYTHON="1")
    version = next(folder.iterdir()).name.split("-")[1]
    if other_wheels:
        found = Path(other_wheels).glob(f"knoot-{version}-*.whl")
        if not (wheels := [x for x in found if not x.name.endswith("-any.whl")]):
            sys.exit(f"{other_wheels} has no compiled wheel of knoot {version}. Check WHEELS.")
        for wheel in wheels:
            shutil.copy(wheel, folder)
    pip("download", "--dest", folder, "--python-version", OLDEST_PYTHON, "pip")
    for name in ("constraints.txt", "mls-wheels.txt"):
        shutil.copy(ROOT / name, folder)
    write_checksums(folder)
    return version


def write_checksums(folder: Path) -> None:
    files = sorted(path for path in folder.iterdir() if path.name != "SHA256SUMS")
    lines = [f"{hashlib.sha256(x.read_bytes()).hexdigest()}  {x.name}\n" for x in files]
    (folder / "SHA256SUMS").write_text("".join(lines))


def write_installer(dist: Path, url: str) -> None:
    script = (ROOT / "install.sh").read_text()
    (dist / "install.sh").write_text(
        script.replace("published=''", f"published={shlex.quote(url)}")
    )
    (dist / "install.sh").chmod(0o755)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dist", type=Path)
    parser.add_argument("--channel", choices=["latest", "nightly"], default="latest")
    parser.add_argument("--url", default="", help="where the folder will be served")
    parser.add_argument("--wheels", default="", help="a folder of wheels from other platforms")
    options = parser.parse_args()
    if options.dist.resolve() == ROOT.resolve():
        parser.error("that is the source folder. Set DIST to another")
    with tempfile.TemporaryDirectory() as scratch:
        (built := Path(scratch, "release")).mkdir()
        version = build(built, options.wheels)
        for name in ["nightly"] if options.channel == "nightly" else [version, "latest"]:
            shutil.rmtree(options.dist / name, ignore_errors=True)
            shutil.copytree(built, options.dist / name)
            print(f"wrote {options.dist / name}")
    write_installer(options.dist, options.url)


if __name__ == "__main__":
    main()
