"""Prints the licences of the crates that the named packages are built from. Each distinct text stands once."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

NOTICE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)


def cargo(*words: str) -> str:
    return subprocess.run(["cargo", *words, "--locked"], check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    packages = [f"--package={name}" for name in sys.argv[1:]]
    tree = cargo("tree", *packages, "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    users: defaultdict[str, list[str]] = defaultdict(list)
    for crate in json.loads(cargo("metadata", "--format-version=1", "--filter-platform=host-tuple"))["packages"]:
        if not crate["source"] or (crate["name"], f"v{crate['version']}") not in linked:
            continue
        name, folder = f"{crate['name']} {crate['version']} ({crate['license']})", Path(crate["manifest_path"]).parent
        # A crate that bundles a C library keeps that library's licence one folder down.
        found = sorted(path for path in [*folder.glob("*"), *folder.glob("*/*")] if NOTICE.match(path.name))
        texts = {path.read_text(errors="replace").strip() for path in found if path.is_file() and path.suffix != ".rs"}
        authors = ", ".join(crate["authors"]) or f"the authors of {crate['name']}"
        for text in sorted(texts) or [f"It ships no licence file. By {authors}; source: {crate['repository']}"]:
            users[text].append(name)
    for text, names in users.items():
        print("=" * 80, *names, "-" * 80, text, "", sep="\n")


if __name__ == "__main__":
    main()
