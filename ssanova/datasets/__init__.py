"""Small public data sets for the examples. ``SOURCES.md`` beside them gives their credits."""

from importlib.resources import as_file, files
from importlib.resources.abc import Traversable

import pandas as pd

from ssanova.errors import check_choice

__all__ = ["load", "names"]


def _files() -> dict[str, Traversable]:
    entries = (entry for entry in files(__name__).iterdir() if ".csv" in entry.name)
    return {entry.name.partition(".")[0]: entry for entry in entries}


def names() -> list[str]:
    """List the data sets."""
    return sorted(_files())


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

        "ozone": ``ozone`` at Upland, Los Angeles, on 330 days of 1976, with the ``day`` of the year
        and eight measurements of the weather.

        "income": the 6,876 complete answers to a survey of shoppers near San Francisco in 1987.
        ``income`` is the middle of a household's bracket, in thousands of dollars, and 85 above
        75. ``age``, ``education`` and length of ``residence`` are the ranks of their categories.

        "srbct": the log expression of 2,308 genes in 83 small round blue cell tumours of children,
        of which 20 are the ``test`` set. ``tumour`` is Burkitt lymphoma (BL), the Ewing family
        (EWS), neuroblastoma (NB) or rhabdomyosarcoma (RMS).

        "roads": the distance by road in ``km`` between each pair of 21 European cities.
    """
    check_choice("data set", name, names())
    with as_file(_files()[name]) as path:
        return pd.read_csv(path).copy()  # in one block, or pandas warns of a wide table's pieces
