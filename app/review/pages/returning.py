"""Addresses that a page is handed, so that the reviewer can be led back to where they were."""

import re

from flask import request

_WITHIN_A_COHORT = r"/cohorts/{}/[\w/-]*(\?[\w=&%+.,:/?-]*)?(#[\w-]+)?"


def within_cohort(address: str | None) -> str | None:
    """The address if it is a page of this request's cohort. Anybody can write one into a link."""
    pattern = _WITHIN_A_COHORT.format((request.view_args or {})["cohort_id"])
    return address if address and re.fullmatch(pattern, address, re.ASCII) else None


def way_back() -> str | None:
    """The plot or list from which this page was reached."""
    return within_cohort(request.args.get("back"))
