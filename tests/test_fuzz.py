"""Any formula and any model file gives a result or our own error, quickly."""

import json
import sys
import zipfile

import numpy as np
import pytest

import ssanova as ss
from tests.conftest import fit
from tests.test_saving import SAVED, forge, members_of

pytestmark = pytest.mark.filterwarnings("ignore::ssanova.SSANOVAWarning")

CALLS = """s s s lin C re te ti tps rbf matern polynomial sphere kernel offset I log poly bs cr cc
    scale round clip where c"""
ARGUMENTS = "x x z z w g g h event . 1 'a' (x>0.5) x/g K"
OPTIONS = "k m period domain by bs ref length nu degree df knots scale"
VALUES = (
    "0 1 2 3 -1 2.5 1e300 1e-300 10**9 'auto' 'cc' 're' 'a' None True g z (0,1) (1,0) c(1,2,3) ()"
)


def random_call(rng, depth=0):
    def pick(words):
        return rng.choice(words.split())

    arguments = [
        random_call(rng, depth + 1) if rng.random() < 0.15 / (1 + depth) else pick(ARGUMENTS)
        for _ in range(rng.choice(3, p=[0.02, 0.7, 0.28]))
    ]
    options = [f"{pick(OPTIONS)}={pick(VALUES)}" for _ in range(rng.choice(3, p=[0.4, 0.5, 0.1]))]
    return f"{pick(CALLS)}({', '.join(arguments + options)})"


def test_any_calls_give_a_fit_or_our_error(table):
    rng, fitted = np.random.default_rng(0), 0
    for _ in range(1500):
        terms = rng.choice(list("+*:")).join(random_call(rng) for _ in range(rng.choice([1, 1, 2])))
        try:
            fitted += fit(f"y ~ {terms}", table[:40], context={"K": np.eye(3)}).converged
        except ss.SSANOVAError:
            continue
    assert fitted > 50


def leaves(node):
    """List each place in a JSON document, as its container and its key."""
    keys = list(node) if isinstance(node, dict) else range(len(node))
    inner = (leaves(node[key]) for key in keys if isinstance(node[key], list | dict))
    return [*((node, key) for key in keys), *(place for each in inner for place in each)]


def tampered(members, rng):
    """Change one value of the manifest, or one entry of an array."""
    manifest, members = json.loads(members["model.json"]), dict(members)
    if rng.random() < 0.3:
        number = rng.integers(len(manifest["arrays"]))
        array = np.frombuffer(members[f"arrays/{number}"], manifest["arrays"][number][0]).copy()
        array[rng.integers(array.size + 1) :][:1] = np.array(rng.choice([-1, 0, 10**9]))
        return members | {f"arrays/{number}": array.tobytes()}
    places = leaves(manifest)
    (container, key), (donor, other) = (places[at] for at in rng.integers(len(places), size=2))
    values = [None, -1, 10**12, "x", "__import__('os')", [], {"array": 0}, donor[other]]
    container[key] = json.loads(json.dumps(values[rng.integers(len(values))]))
    return members | {"model.json": json.dumps(manifest).encode()}


every_file = pytest.mark.parametrize("path", sorted(SAVED.glob("*.ssanova")), ids=lambda p: p.stem)


@every_file
def test_an_edited_file_is_refused(path, tmp_path):
    members, rng = members_of(path), np.random.default_rng(0)
    edits = (tampered(members, rng) for _ in range(5))
    for edited in (each for each in edits if each != members):
        with zipfile.ZipFile(path) as original, zipfile.ZipFile(tmp_path / "model", "w") as archive:
            archive.comment = original.comment
            for name, content in edited.items():
                archive.writestr(name, content)
        with pytest.raises(ss.SSANOVAError):
            ss.load(tmp_path / "model")


@pytest.fixture(scope="module")
def events():
    """Return a list that gains each attempt to run code, while it has a first item."""
    seen, watched = [], ("exec", "import", "os.", "subprocess.", "pickle.", "ctypes.", "socket.")
    sys.addaudithook(lambda name, _: seen and name.startswith(watched) and seen.append(name))
    return seen


@every_file
def test_a_forged_file_loads_or_is_refused_and_runs_no_code(path, tmp_path, events):
    members, rng, refused = members_of(path), np.random.default_rng(0), 0
    ss.load(path)  # so that all is imported
    for _ in range(12):
        forge(tmp_path / "model", tampered(members, rng))
        events.append("loading")
        try:
            ss.load(tmp_path / "model")
        except ss.SSANOVAError:
            refused += 1
        finally:
            seen, events[:] = events[:], []
        assert seen == ["loading"]
    assert refused
