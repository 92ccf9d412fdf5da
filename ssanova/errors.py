"""Every error and warning that a user can cause."""

import difflib
import inspect
import numbers
import os
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_PACKAGE = os.path.dirname(__file__) + os.sep
_held: ContextVar[list[SSANOVAWarning] | None] = ContextVar("held", default=None)

# What users of other packages type, where the nearest name would mislead.
_HABITS = {
    ("family", "quasipoisson"): "Use 'negative_binomial', or 'poisson' with clusters=.",
    ("family", "quasibinomial"): "Use 'binomial', with re() of each row's label or with clusters=.",
    ("family", "nb"): "Use 'negative_binomial'.",
    ("function", "factor"): "Write C(x).",
    ("function", "as.factor"): "Write C(x).",
    ("function", "ns"): "Write s(x), or cr(x, df=) for a fixed natural spline.",
    ("option", "offset"): "Add offset(log(exposure)) to the formula.",
    ("option", "cost"): "libsvm's cost C is fit(penalty=1 / (2 n C)); costs= prices the mistakes.",
    ("option", "color"): "Colours follow the axes, so pass ax= after ax.set_prop_cycle(color=...).",
}


class SSANOVAError(ValueError):
    """Base class of the errors caused by a formula, the data or an option."""


class FormulaError(SSANOVAError):
    """The formula cannot be read, or does not describe a model."""


class DataError(SSANOVAError):
    """A column cannot be used as it is."""


class SSANOVAWarning(UserWarning):
    """Base class of the package's warnings."""


class ConvergenceWarning(SSANOVAWarning):
    """The fit stopped before it reached its solution."""


class SeparationWarning(ConvergenceWarning):
    """A term predicts the response perfectly, so no finite estimate exists."""


class ExtrapolationWarning(SSANOVAWarning):
    """A prediction was asked for where the data say nothing."""


def warn(message: str, category: type[SSANOVAWarning] = SSANOVAWarning) -> None:
    """Issue a warning that points at the user's own line."""
    if (held := _held.get()) is not None:
        held.append(category(message))
        return
    frame, level = inspect.currentframe(), 1
    while frame and (
        frame.f_code.co_filename.startswith(_PACKAGE)
        or frame.f_globals.get("__name__") in ("functools", "contextlib")
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def holding_warnings() -> Iterator[list[SSANOVAWarning]]:
    """Collect this thread's warnings in a list, and do not issue them."""
    held: list[SSANOVAWarning] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quote the first few items for a message."""
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unknown(what: str, name: object, known: Collection[str]) -> str:
    """Say that a name is not known, and offer the nearest one that is."""
    if advice := _HABITS.get((what, str(name))):
        return f"Unknown {what} {name!r}. {advice}"
    folded = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    if nearest:
        return f"Unknown {what} {name!r}. Did you mean {folded[nearest[0]]!r}?"
    return f"Unknown {what} {name!r}." + (f" Choose from {listing(known)}." if known else "")


def check_choice(what: str, name: object, known: Collection[str]) -> None:
    """Refuse an option that is not one of the known names."""
    if not isinstance(name, str) or name not in known:
        raise SSANOVAError(unknown(what, name, known))


def check_whole(what: str, value: object, least: int = 0) -> int:
    """Return an option as an int, or refuse it unless it is a whole number of at least `least`."""
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise SSANOVAError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_positive(what: str, value: object) -> float:
    """Return an option as a float, or refuse it unless it is positive and finite."""
    try:
        number = float(value)  # type: ignore[arg-type]
    except TypeError, ValueError:
        number = 0.0
    if not 0 < number < float("inf"):
        raise SSANOVAError(f"{what} must be a positive, finite number, not {value!r}.")
    return number


def check_alpha(alpha: object) -> None:
    """Refuse an option unless it is one minus the level of an interval."""
    if not (isinstance(alpha, numbers.Real) and 0 < float(alpha) < 1):
        raise SSANOVAError(f"alpha must lie between 0 and 1, as 0.05 does for 95%, not {alpha!r}.")
