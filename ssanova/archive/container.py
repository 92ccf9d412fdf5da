"""The file: a zip of ``model.json`` and of each array's bytes."""

import json
import os
import secrets
import zipfile
from pathlib import Path
from typing import Any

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
    temporary = target.with_name(f".{secrets.token_hex(8)}.ssanova")
    try:
        with open(temporary, "xb") as file:
            if target.exists():
                os.chmod(temporary, target.stat().st_mode)
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
                for number, array in enumerate(packer.arrays):
                    archive.writestr(zipfile.ZipInfo(f"arrays/{number}"), _plain(array).tobytes())
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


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
    members = archive.infolist()
    if any(member.compress_type for member in members) or sum(m.file_size for m in members) > size:
        raise ValueError("it is compressed")
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] != "ssanova":
        raise ValueError("it has another format")
    if manifest["version"] != FORMAT_VERSION:
        raise SSANOVAError(
            f"The model was saved in format {manifest['version']}, and this version of ssanova "
            f"reads format {FORMAT_VERSION}. Upgrade ssanova."
        )
    arrays = [
        _plain(np.frombuffer(archive.read(f"arrays/{number}"), np.dtype(str(dtype))))
        .reshape(shape)
        .copy()
        for number, (dtype, shape) in enumerate(manifest["arrays"])
    ]
    return unpack(manifest["root"], manifest["objects"], arrays)
