"""The entries of a cohort's menu that only some cohorts need."""

from typing import NamedTuple

from app.cohorts.checksums import DamagedError, LostError
from app.cohorts.records import Cohort
from app.review.lines import Action
from app.review.opening import current_review
from app.review.pages.blueprint import blueprint


class Entries(NamedTuple):
    sites: bool
    queries: bool


@blueprint.app_template_global()
def optional_entries(cohort: Cohort) -> Entries:
    try:
        review = current_review(cohort)
        monitoring = review.run.monitoring
        has_queries = (review.ledger.lines["action"] == Action.QUERY).any()
        return Entries(
            sites=bool(review.table.site or (monitoring and monitoring.signals)),
            queries=bool(has_queries or cohort.continues_id),
        )
    except (DamagedError, LostError):  # The pages that mend or delete the cohort must still open.
        return Entries(sites=True, queries=True)
