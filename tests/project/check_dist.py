"""Check the sdist and the wheel in a folder against the checkout. `make dist` runs this."""

import subprocess
import sys
import tarfile
import zipfile
from email import message_from_bytes
from pathlib import Path

ONLY_IN_GIT = {".ci/run", ".gitignore"}


def git_files(*options):
    listed = subprocess.check_output(["git", "ls-files", "-z", *options], text=True)
    return {name for name in listed.split("\0") if Path(name).is_file()}


def read_sdist(path):
    with tarfile.open(path) as archive:
        files = (each for each in archive if each.isfile())
        return {each.name.partition("/")[2]: archive.extractfile(each).read() for each in files}


def read_wheel(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def faults(folder):
    tracked = git_files() - ONLY_IN_GIT
    allowed = tracked | git_files("--others", "--exclude-standard")
    licences = {name for name in tracked if name == "LICENSE" or "/licenses/" in name}
    sdist, wheel = read_sdist(*folder.glob("*.tar.gz")), read_wheel(*folder.glob("*.whl"))
    (info,) = {name.partition("/")[0] for name in wheel if ".dist-info/" in name}

    for kind, files, prefix, generated, metadata, licence_folder in [
        ("sdist", sdist, "", ("PKG-INFO", "statdisc.egg-info/"), "PKG-INFO", ""),
        ("wheel", wheel, "statdisc/", (info,), f"{info}/METADATA", f"{info}/licenses/"),
    ]:
        needed = {name for name in tracked if name.startswith(prefix)}
        needed |= {licence_folder + name for name in licences}
        yield from (f"The {kind} lacks {name}." for name in sorted(needed - files.keys()))
        for name in sorted(files):
            if not (name.startswith(generated) or (name in allowed and name.startswith(prefix))):
                yield f"The {kind} should not hold {name}."

        fields = message_from_bytes(files[metadata])
        for name in sorted(licences - set(fields.get_all("License-File", []))):
            yield f"The {kind} does not declare {name}."
        if not fields["License-Expression"]:
            yield f"The {kind} has no licence expression."


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
