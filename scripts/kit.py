"""Build the offline kit: one folder that installs latejoin without a network, torch, Flower or Ray.

python scripts/kit.py PLATFORM PYTHON_VERSION FOLDER
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[1]
# Only training and federating import these.
LEFT_OUT = {"flwr", "ray", "torch", "cryptography", "httpx", "tomli-w"}
# pip judges a wheel's requirements by the machine that it runs on, so it would miss these.
WINDOWS_ONLY = ["colorama", "tzdata"]
_GLIBC = ["2014", *(f"_2_{minor}" for minor in range(17, 29))]
PLATFORMS = {
    "windows": ["win_amd64"],
    "linux": [f"manylinux{glibc}_x86_64" for glibc in _GLIBC],
    "linux-arm": [f"manylinux{glibc}_aarch64" for glibc in _GLIBC],
    "macos": ["macosx_14_0_arm64"],
}
INSTALL = "python -m pip install --no-index --no-deps --find-links wheels -r requirements.txt"
README = """latejoin for {platform} and 64-bit Python {python}, with no need of a network.

Open a terminal in this folder, and run:

    {install}

Then `python -m latejoin --help` lists the commands. Those that train a network or federate
need torch, Flower or Ray, which this kit leaves out, and say so.
"""


def requirements(platform: str) -> list[str]:
    """What the offline commands import, for every format that they read or write."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    formats = [line for name in extras.keys() - {"dev", "peers"} for line in extras[name]]
    lines = [*project["dependencies"], *formats, *(WINDOWS_ONLY if platform == "windows" else ())]
    return sorted(line for line in lines if Requirement(line).name not in LEFT_OUT)


def build(platform: str, python: str, kit: Path) -> None:
    wheels, pip = kit / "wheels", [sys.executable, "-m", "pip", "--quiet"]
    target = [f"--platform={tag}" for tag in PLATFORMS[platform]] + [f"--python-version={python}"]
    download = ["download", "--only-binary=:all:", f"--constraint={ROOT / 'constraints.txt'}"]
    subprocess.run([*pip, *download, *target, f"-d{wheels}", *requirements(platform)], check=True)
    subprocess.run([*pip, "wheel", "--no-deps", f"-w{wheels}", str(ROOT)], check=True)
    pins = sorted("==".join(wheel.name.split("-")[:2]) + "\n" for wheel in wheels.iterdir())
    (kit / "requirements.txt").write_text("".join(pins))
    (kit / "README.txt").write_text(
        README.format(platform=platform, python=python, install=INSTALL)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=PLATFORMS)
    parser.add_argument("python", help="the target's version of Python, such as 3.11")
    parser.add_argument("folder", type=Path, help="where the kit's own folder is made")
    given = parser.parse_args()
    kit = given.folder / f"latejoin-kit-{given.platform}-{given.python}"
    with tempfile.TemporaryDirectory() as draft:
        try:
            build(given.platform, given.python, Path(draft) / "kit")
        except subprocess.CalledProcessError:
            sys.exit(f"pip could not gather the wheels for {kit.name}: its message is above.")
        shutil.rmtree(kit, ignore_errors=True)
        shutil.copytree(Path(draft) / "kit", kit)
    size = sum(path.stat().st_size for path in kit.rglob("*")) / 1e6
    print(f"Wrote {kit}: {size:.0f} MB. Copy it over, and run this inside it:\n{INSTALL}")


if __name__ == "__main__":
    main()
