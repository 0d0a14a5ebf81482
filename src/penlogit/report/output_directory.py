"""Replace a command's result files in a directory as one transaction.

A manifest in the directory records the files that the command wrote. Only those are ever replaced
or removed.
"""

import json
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

from penlogit.errors import InputError
from penlogit.files import write_atomic

MANIFEST_NAME = "penlogit-files.json"
# Exists only during `replace_results`, and remains if the process is killed in that method.
SWAP_DIRECTORY_NAME = "penlogit-incomplete"
_UNSAFE_PATH = re.compile(r"^/|\.\.|[\\:]")


@dataclass(frozen=True)
class OutputDirectory:
    """The output directory of a command.

    Attributes
    ----------
    path : Path
    command : str
        The subcommand that writes here. A directory with another command's manifest is rejected.
    prefix : str
        The start of the command's figure names, which identifies a report that has no manifest.
    """

    path: Path
    command: str
    prefix: str

    def check_writable(self, names: Collection[str], inputs: Iterable[Any] = ()) -> set[str]:
        """Return the recorded files, or raise InputError if writing `names` would destroy a file.

        `names` are POSIX paths relative to the directory. Entries of `inputs` that are paths must
        not be replaced even if they are recorded.
        """
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--out {self.path} is a file, not a directory")
        recorded = self._read_recorded_files(names)
        input_paths = [source for source in inputs if isinstance(source, str | PathLike)]
        for name in sorted({*names, *recorded}):
            if not (path := self.path / name).exists():
                continue
            if any(map(path.samefile, input_paths)):
                raise InputError(
                    f"the results would overwrite your input {path}; choose another --out"
                )
            if name in names and (path.is_dir() or name not in recorded):
                raise InputError(
                    f"{path} is not from an earlier `penlogit {self.command}`; "
                    "move it, or choose another --out"
                )
            with _translate_permission_error():
                path.replace(path)  # On Windows this fails while another program has it open.
        return recorded

    def replace_results(self, contents: Mapping[str, bytes], inputs: Iterable[Any] = ()) -> None:
        """Write `contents` by relative path, and remove the earlier run's other files."""
        recorded = self.check_writable(contents, inputs)
        swap_directory = self.path / SWAP_DIRECTORY_NAME
        shutil.rmtree(swap_directory, ignore_errors=True)
        # All old files are moved out before any new one is moved in, so two runs never mix.
        # The first manifest lists both sets, so the next run can clean up after a kill.
        existing = [name for name in sorted(recorded) if (self.path / name).is_file()]
        moves = [(self.path / name, swap_directory / "old" / name) for name in existing]
        moves += [(swap_directory / "new" / name, self.path / name) for name in contents]
        completed_moves: list[tuple[Path, Path]] = []
        try:
            for name, content in contents.items():
                write_atomic(swap_directory / "new" / name, content)
            self._write_manifest({*recorded, *contents})
            for source, target in moves:
                target.parent.mkdir(parents=True, exist_ok=True)
                with _translate_permission_error():
                    source.replace(target)
                completed_moves.append((source, target))
        except BaseException:
            for source, target in reversed(completed_moves):
                target.replace(source)
            shutil.rmtree(swap_directory, ignore_errors=True)
            self._write_manifest(recorded)
            raise
        self._write_manifest(contents)
        shutil.rmtree(swap_directory)

    def _write_manifest(self, names: Collection[str]) -> None:
        """Record `names`, or delete the manifest if there are none."""
        manifest = json.dumps({"command": self.command, "files": sorted(names)}, indent=1) + "\n"
        path = self.path / MANIFEST_NAME
        if not names:
            path.unlink(missing_ok=True)
        elif not path.exists() or path.read_text("utf-8") != manifest:
            write_atomic(path, manifest)

    def _read_recorded_files(self, names: Collection[str]) -> set[str]:
        """Return the relative paths that the previous run of `command` wrote."""
        path = self.path / MANIFEST_NAME
        if not path.exists():
            return self._infer_recorded_files(names)
        try:
            manifest = json.loads(path.read_bytes())
            command = manifest["command"]
            files = [str(PurePosixPath(name)) for name in manifest["files"]]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error!r}); choose another --out") from None
        if command != self.command:
            raise InputError(
                f"{self.path} holds the results of `penlogit {command}`; choose another --out"
            )
        # An edited manifest must not refer to files outside the directory.
        return {name for name in files if not _UNSAFE_PATH.search(name)}

    def _infer_recorded_files(self, names: Collection[str]) -> set[str]:
        """Return the files of version 0.5.0, which wrote no manifest, from its `report.html`."""
        reported_files = list_reported_files(self.path / "report.html")
        if not any(PurePosixPath(name).name.startswith(self.prefix) for name in reported_files):
            return set()
        return reported_files | {name for name in names if not name.endswith(".png")}


@contextmanager
def _translate_permission_error() -> Iterator[None]:
    """Re-raise a PermissionError, usually from a file lock, as an InputError."""
    try:
        yield
    except PermissionError as error:
        raise InputError(
            f"cannot replace the results ({error}); close any program that has the file open, "
            "and run again. The earlier results are unchanged"
        ) from None


def list_reported_files(report: Path) -> set[str]:
    """Return the relative paths of the figures and tables that a penlogit `report` shows."""
    html = report.read_text("utf-8", "replace") if report.is_file() else ""
    matches = re.findall(r'<figure id="(\d\d_\w+)(?:-\d+)?">(<figcaption>)?', html)
    return {
        f"figures/tables/{name}.csv" if is_table else f"figures/{name}.png"
        for name, is_table in matches
    }


def read_files(directory: Path) -> dict[str, bytes]:
    """Return the content of every file under `directory`, by relative POSIX path."""
    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
