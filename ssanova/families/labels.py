"""Responses that are only to be classified, so that no class need be named the event."""

from copy import copy

from ssanova.design.variables import Columns
from ssanova.errors import DataError
from ssanova.families.base import Response
from ssanova.families.bernoulli import Bernoulli
from ssanova.families.multinomial import Multinomial
from ssanova.families.responses import encode_events, single_response, usual_event
from ssanova.frame.coding import Labels, learn_labels
from ssanova.frame.columns import Values, read_labels


def _positive_class(name: str, values: Values) -> str | None:
    """Return the second of two classes, whatever their letter case, or None if there are more."""
    levels = learn_labels(read_labels(values, name))
    words = list(dict.fromkeys(text.casefold() for text in levels.texts))
    if len(words) != 2:
        return None
    return usual_event(Labels(tuple(words), levels.ordered)) or words[-1]


class ClassLabels(Multinomial):
    """Two or more classes. Of two, the one that would be the event comes last."""

    def bind(self, responses: Columns, columns: Columns) -> Response:
        name, values = single_response("class", responses)
        if not (positive := _positive_class(name, values)):
            return super().bind(responses, columns)
        bound = copy(self)
        y, bound.classes = encode_events(name, values, positive, "Bernoulli")
        bound.response = name
        return Response(bound, y.astype(int))


class TwoClasses(Bernoulli):
    """Two classes with one function, which is positive for the one that would be the event."""

    labelled = True
    canonical = False
    units = "decision function"

    def bind(self, responses: Columns, columns: Columns) -> Response:
        name, values = single_response("class", responses)
        bound = copy(self)
        bound.event = _positive_class(name, values)
        if not bound.event and len(learn_labels(read_labels(values, name)).levels) > 2:
            raise DataError(f"The response {name} must have two classes. Use StructuredSVM.")
        return Bernoulli.bind(bound, responses, columns)
