"""Find the public names that the catalogue leaves out."""

import re

import ssanova as ss
from benchmarks.calls.scope import fresh_scope
from ssanova import sklearn
from ssanova.models.immutable import Immutable

ELSEWHERE = {"fit_many"}  # in benchmarks.many
# The package calls these itself, to make results and to wrap a user's kernel.
NOT_CALLED = {"Estimate", "Summary", "SSANOVAResults", "ManyResults", "of", "of_ranking", "revive"}
NOT_CALLED |= {"kernels.Function"}


def _descendants(kind):
    return {kind}.union(*map(_descendants, kind.__subclasses__()))


def _is_ours(kind):
    return kind.__module__.startswith("ssanova")


def _callables():
    """Name the package's functions and classes, with its families and kernel functions."""
    names = {n for n in ss.__all__ if callable(getattr(ss, n)) and not re.search("Error|Warn", n)}
    for module, base in ((ss.families, ss.families.Family), (ss.kernels, ss.kernels.Kernel)):
        kinds = _descendants(base) - {base}
        prefix = module.__name__.removeprefix("ssanova.")
        names |= {f"{prefix}.{n}" for n in module.__all__ if getattr(module, n) in kinds}
    return names | {name for name in vars(sklearn) if re.match(r"SSANOVA\w", name)}


def _members(kind):
    """Map a class's public methods and properties to their names in the classes defining them."""
    return {
        name: f"{owner.__name__}.{name}"
        for owner in filter(_is_ours, reversed(kind.__mro__))
        for name, member in vars(owner).items()
        if not name.startswith("_") and name not in NOT_CALLED and hasattr(member, "__get__")
    }


def missing(groups):
    """List the callables that no call names, and the members of results that none uses."""
    kinds, used, everything = _descendants(Immutable) | {ss.Estimate, ss.Summary}, set(), ""
    for group in groups:
        code = " ".join([group.given, *(call.code for call in group.calls)])
        everything += code
        for variable, value in fresh_scope(group, group.sizes[0]).items():
            members = _members(type(value))
            used |= {members.get(name) for name in re.findall(rf"\b{variable}\.(\w+)", code)}
    names = {name for name in _callables() - ELSEWHERE - NOT_CALLED if f"{name}(" not in everything}
    return sorted(names | {name for kind in kinds for name in _members(kind).values()} - used)
