"""The file: a zip of ``model.json`` and of each array's bytes, with their digest as its comment."""

import hashlib
import json
import os
import secrets
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ssanova.archive.objects import Packer, unpack
from ssanova.arrays import Array
from ssanova.errors import SSANOVAError

FORMAT_VERSION = 1
_MANIFEST = "model.json"


def write(path: str | os.PathLike[str], state: Any) -> None:
    """Save to exactly this path, replacing any file there only once the new one is whole."""
    packer, target = Packer(), Path(path).resolve()
    root = packer.pack(state)
    described = [[array.dtype.str, array.shape] for array in packer.arrays]
    manifest = {"format": "ssanova", "version": FORMAT_VERSION, "root": root}
    manifest |= {"objects": packer.objects, "arrays": described}
    members = {_MANIFEST: json.dumps(manifest).encode()}
    members |= {f"arrays/{k}": _plain(array).tobytes() for k, array in enumerate(packer.arrays)}
    temporary = target.parent.resolve(strict=True) / f".{secrets.token_hex(8)}.ssanova"
    try:
        with open(temporary, "xb") as file:
            if target.exists():
                os.chmod(temporary, target.stat().st_mode)
            write_members(file, members)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def write_members(file: BinaryIO, members: Mapping[str, bytes]) -> None:
    """Write the zip."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
        archive.comment = _digest(members)


def _digest(members: Mapping[str, bytes]) -> bytes:
    parts = (hashlib.sha256(content).digest() for content in members.values())
    return hashlib.sha256(b"".join(parts)).hexdigest().encode()


def _plain(array: Array) -> Array:
    if array.dtype.kind not in "biufMm":
        raise SSANOVAError(f"A model cannot hold an array of {array.dtype}.")
    return array


def read(path: str | os.PathLike[str]) -> Any:
    """Load what `write` saved."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, os.fstat(file.fileno()).st_size)
        except SSANOVAError:
            raise
        except Exception as error:
            raise SSANOVAError(
                f"{path} is not a saved ssanova model, or is damaged: {error}"
            ) from None


def _read(archive: zipfile.ZipFile, size: int) -> Any:
    # Nothing is compressed, so a small file cannot claim a large share of memory.
    entries = archive.infolist()
    if any(entry.compress_type for entry in entries) or sum(e.file_size for e in entries) > size:
        raise ValueError("it is compressed")
    members = {entry.filename: archive.read(entry) for entry in entries}
    manifest = json.loads(members[_MANIFEST])
    if manifest["format"] != "ssanova":
        raise ValueError("it has another format")
    if manifest["version"] != FORMAT_VERSION:
        raise SSANOVAError(
            f"The model was saved in format {manifest['version']}, and this version of ssanova "
            f"reads format {FORMAT_VERSION}. Upgrade ssanova."
        )
    if archive.comment != _digest(members):
        raise ValueError("it has been changed since it was saved")
    arrays = [
        _plain(np.frombuffer(members[f"arrays/{number}"], np.dtype(str(dtype))))
        .reshape(shape)
        .copy()
        for number, (dtype, shape) in enumerate(manifest["arrays"])
    ]
    return unpack(manifest["root"], manifest["objects"], arrays)
