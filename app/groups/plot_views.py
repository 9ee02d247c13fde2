"""The figures of the pages, as JSON."""

import gzip
from typing import Any
from uuid import UUID

from flask import Response, request, url_for

from app.access import NotFoundError, Role
from app.engine.plots.boxes import boxes
from app.engine.plots.frames import Links
from app.engine.plots.heat_maps import correlation_map, missing_map
from app.engine.plots.scatter import scatter
from app.engine.plots.style import Figure, to_json
from app.groups.blueprint import blueprint
from app.groups.selection import Selection
from app.groups.views import open_selection
from app.web.permissions import requires


@blueprint.get("/groups/<int:number>/plot")
@requires(Role.VIEWER)
def draw_group(cohort_id: UUID, number: int) -> Response:
    *_, selection = open_selection(cohort_id, number)
    if not selection.table.measurements:
        raise NotFoundError
    frame = selection.frame
    draw = boxes if len(frame.names) == 1 else scatter
    links = _links(cohort_id, selection, frame.names)
    return _send(draw(frame, number, links=links, highlight=selection.row))


@blueprint.get("/groups/patterns/<any(missing, correlations):name>")
@requires(Role.VIEWER)
def draw_pattern(cohort_id: UUID, name: str) -> Response:
    *_, selection = open_selection(cohort_id)
    draw = missing_map if name == "missing" else correlation_map
    return _send(draw(selection.stages.at(selection.stage)))


def _links(cohort_id: UUID, selection: Selection, names: tuple[str, ...]) -> Links:
    box = selection.position(names[0]) if len(names) == 1 else None
    view: dict[str, Any] = {"box": box, "stage": selection.stage, **selection.axis_arguments}
    return Links(
        cell=lambda row, name: url_for(
            "review.show_patient", cohort_id=cohort_id, row=row, column=selection.address_of(name)
        ),
        stack=lambda number, row: url_for(
            ".list_marks", cohort_id=cohort_id, number=number, near=row, **view
        ),
    )


def _send(figure: Figure) -> Response:
    """Thousands of like labels and links shrink to a tenth."""
    response = Response(to_json(figure), mimetype="application/json")
    if request.accept_encodings["gzip"]:
        response.data, response.content_encoding = gzip.compress(response.data, 1), "gzip"
    return response
