"""Small public data sets for the examples. ``SOURCES.md`` beside them gives their credits."""

from importlib.resources import files

import pandas as pd

from ssanova.errors import check_choice

__all__ = ["load", "names"]


def names() -> list[str]:
    """List the data sets."""
    entries = (entry.name for entry in files(__name__).iterdir())
    return sorted(name.removesuffix(".csv") for name in entries if name.endswith(".csv"))


def load(name: str) -> pd.DataFrame:
    """Return a data set.

    Parameters
    ----------
    name : str
        "wesdr": 669 patients of the Wisconsin Epidemiological Study of Diabetic Retinopathy,
        with years of diabetes ``dur``, per cent glycosylated haemoglobin ``gly`` and body mass
        index ``bmi`` at baseline, and ``ret``, 1 if retinopathy had progressed four years later.

        "wesdr1": 2,049 people of the same study, with ``age``, ``dur``, ``gly``, the level of
        urine protein ``upro``, insulin use ``insl``, and the stage of retinopathy in the right
        eye ``ret1`` and the left ``ret2``, from 10 (none) to 60 (proliferative).

        "lakes": 112 lakes of the Blue Ridge in 1984, with surface ``ph``, calcium ``cal``, ``lat``
        and ``lon``, and map coordinates ``x`` and ``y`` in radii of the Earth.

        "ovary": daily counts of large ``follicles`` in 11 mares, by ``mare`` and ``day``, with the
        time ``cycle`` scaled so that ovulations fall at 0 and 1.
    """
    check_choice("data set", name, names())
    with (files(__name__) / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)
