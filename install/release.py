"""Both sides of a release's wheels: the index that the release workflow writes, and the download that follows it.

The release `vX.Y.Z` holds the wheels and `wheels.json`, which names the commit that they were built from and the SHA-256
of each. A copy of the source takes a wheel only if it is that very commit, unchanged.

    release.py index FOLDER TAG    writes the index of the wheels in FOLDER
    release.py program FOLDER      puts the released program into FOLDER; exits with 1 if there is none

This uses the standard library alone, since the action runs it with whatever Python the runner has.
"""

from __future__ import annotations

import hashlib
import http.client
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INDEX = "wheels.json"
PROGRAM = "addrlint.exe" if os.name == "nt" else "addrlint"
SYSTEM_TAGS = {"Linux": "linux_", "Darwin": "macosx_", "Windows": "win_"}
TIMEOUT_SECONDS = 30


class NoWheel(Exception):
    """Says why this source has to be built."""


def download_wheel(folder: Path) -> Path:
    """Fetches the wheel that was released for this source, and that runs on this machine."""
    commit = source_commit()
    release = f"{repository_url()}/releases/download/{release_tag()}"
    try:
        index = json.loads(fetch(f"{release}/{INDEX}"))
        released_commit, digests = index["commit"], dict(index["wheels"])
    except (ValueError, KeyError, TypeError) as error:
        raise NoWheel(f"{release}/{INDEX} is not an index of wheels") from error
    if released_commit != commit:
        raise NoWheel(f"{commit} is not the commit of release {release_tag()}")

    name = wheel_for_this_machine(list(digests))
    content = fetch(f"{release}/{urllib.parse.quote(name)}")
    if hashlib.sha256(content).hexdigest() != digests[name]:
        raise NoWheel(f"{name} does not have the SHA-256 that {INDEX} gives")
    with tempfile.TemporaryDirectory() as scratch:
        wheel = Path(scratch, Path(name).name)
        wheel.write_bytes(content)
        try:
            subprocess.run([str(unpack_program(wheel, Path(scratch))), "--version"], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise NoWheel(f"the program in {name} does not run on this machine") from error
        print(f"addrlint: using {release}/{name}", file=sys.stderr)
        return Path(shutil.copy(wheel, folder))


def source_commit() -> str:
    archived = (ROOT / "install/commit.txt").read_text(encoding="utf-8").strip()
    if not archived.startswith("$"):
        return archived
    if git("status", "--porcelain", "--untracked-files=no"):
        raise NoWheel("the source has changes that are not committed")
    return git("rev-parse", "HEAD")


def release_tag() -> str:
    manifest = (ROOT / "Cargo.toml").read_text(encoding="utf-8")
    return "v" + str(re.findall(r'^version = "(.+)"', manifest, re.MULTILINE)[0])


def repository_url() -> str:
    """The web address of the repository that this source came from, without any credentials."""
    remote = os.environ.get("ADDRLINT_REPOSITORY") or git("config", "--get", "--default=", "remote.origin.url")
    # git's short form for ssh is user@host:path.
    parts = urllib.parse.urlsplit(re.sub(r"^([^/:]+@[^/:]+):/?", r"ssh://\1/", remote))
    path = re.sub(r"(\.git)?/*$", "", parts.path)
    if parts.scheme == "ssh":
        return f"https://{parts.hostname}{path}"
    if parts.scheme in ("http", "https"):
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
    raise NoWheel("the source was not cloned from a host that has releases")


def git(*arguments: str) -> str:
    if not (ROOT / ".git").exists():
        raise NoWheel("the source is not a git checkout")
    # Inside a hook, git's variables name the repository that is being committed to.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(["git", *arguments], cwd=ROOT, env=environment, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise NoWheel(f"git cannot read the source: {error}") from error
    return os.fsdecode(done.stdout).strip()


def fetch(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            return bytes(response.read())
    except (OSError, http.client.HTTPException) as error:
        raise NoWheel(f"cannot fetch {url}: {error}") from error


def wheel_for_this_machine(names: list[str]) -> str:
    system, machine = platform.system(), platform.machine()
    for name in names:
        if system in SYSTEM_TAGS and SYSTEM_TAGS[system] in name and name.endswith(f"_{machine.lower()}.whl"):
            return name
    raise NoWheel(f"release {release_tag()} has no wheel for {system} on {machine}")


def unpack_program(wheel: Path, folder: Path) -> Path:
    with zipfile.ZipFile(wheel) as archive:
        (member,) = (name for name in archive.namelist() if name.endswith(f".data/scripts/{PROGRAM}"))
        program = folder / PROGRAM
        program.write_bytes(archive.read(member))
    program.chmod(0o755)
    return program


def write_index(folder: Path, tag: str) -> None:
    if tag != release_tag():
        sys.exit(f"the tag is {tag}, but by the version in Cargo.toml the wheels are looked for under {release_tag()}")
    digests = {wheel.name: hashlib.sha256(wheel.read_bytes()).hexdigest() for wheel in sorted(folder.glob("*.whl"))}
    index = {"commit": source_commit(), "wheels": digests}
    (folder / INDEX).write_text(json.dumps(index, indent=2) + "\n", encoding="utf-8")


def install_program(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        unpack_program(download_wheel(Path(scratch)), folder)


def main(arguments: list[str]) -> None:
    if len(arguments) == 3 and arguments[0] == "index":
        write_index(Path(arguments[1]), arguments[2])
    elif len(arguments) == 2 and arguments[0] == "program":
        try:
            install_program(Path(arguments[1]))
        except NoWheel as reason:
            sys.exit(f"addrlint: no released wheel: {reason}")
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
