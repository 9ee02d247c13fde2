"""One of everything that a route can name, with markup and a formula in every typed text."""

import io

import numpy as np
import pytest
import sqlalchemy as sa
from flask import url_for

from app.access import Role
from app.accounts import invitations
from app.analyses.records import AnalysisRecord
from app.api import tokens
from app.api.records import ApiToken
from app.db import db, now
from app.devices import registry
from app.jobs.records import Job
from app.predictions.records import Patient, PredictionRecord, Scoring
from app.review.exports import EXPORT
from app.review.queries.records import ReturnedSheet
from app.review.records import Proposal, Version
from app.studies.records import StudyRecord
from app.training.records import ModelVersion
from tests.support.models import WOMAN, invented_women, with_plain_headers
from tests.support.ward import Reviewer, as_csv

MARKUP = """"'></script><img src=x class=evil><b>{{7*7}}"""
PRIVATE = "Smithson"  # It is in every text that only the owner and colleagues may see.
# Routes with one of these arguments are about something that belongs to somebody.
PRIVATE_ARGUMENTS = {
    *("cohort_id", "job_id", "patient_id", "prediction_id", "sign_off_id", "device"),
}


def hostile(label, private=PRIVATE):
    return f"=1+{label}{private}{MARKUP}"


class World:
    def __init__(self, clinic):
        self.clinic = clinic
        self.owner = clinic.person(hostile("owner", private=""), Role.ADMIN)
        self.viewer = clinic.person(hostile("viewer", private=""), Role.VIEWER)
        self.staff = clinic.person("colleague")
        self.sharing = {"people": [str(self.viewer.user.id), str(self.staff.user.id)]}
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("app.engine.extras.find_spec", lambda module: None)  # No AutoML.
            self._add_cohort()
            self._add_patient()
        with clinic.context():
            self.arguments = self._gather_arguments()

    def address(self, rule):
        """A route with a new argument fails here until `_gather_arguments` gives it a value."""
        known = self.arguments | {"name": "missing" if "pattern" in rule.rule else "retrained-1"}
        assert rule.arguments <= known.keys(), f"Give {rule.rule} its arguments in {__file__}"
        query = {"column": 2, "seen": self.seen} if "/rows/" in rule.rule else {}
        with self.clinic.context():
            return url_for(rule.endpoint, **{name: known[name] for name in rule.arguments}, **query)

    def rules(self):
        return [
            rule
            for rule in self.clinic.app.url_map.iter_rules()
            if rule.endpoint.rpartition(".")[2] != "static"
        ]

    def _add_cohort(self):
        women, random = with_plain_headers(invented_women()), np.random.default_rng(0)
        women.insert(0, "patient_id", [hostile(number) for number in range(len(women))])
        women[hostile("score")] = (women["bmi"] * 2 + random.normal(0, 3, len(women))).round(1)
        women[hostile("site")] = random.choice([hostile("north"), "@SUM(1)"], len(women))
        women.loc[[3, 8], "diastolic"], women.loc[5, hostile("score")] = 1000, 6400
        women.loc[10:30, hostile("score")] = np.nan
        file_name = hostile("file").replace("/", "").replace('"', "%22") + ".csv"
        overview = self.owner.checked(women.to_csv(index=False).encode(), file_name)
        reviewer = self.reviewer = Reviewer(self.owner, overview.cohort_id, list(women))
        reviewer.open("settings").submit("Save sharing", **self.sharing)
        reviewer.cell(1, "age").submit("Save", value="44", note=hostile("note"))
        reviewer.cell(2, hostile("site")).submit("Query", note=hostile("query"))
        logic = f"[{hostile('score')}] > 6000"
        rule = reviewer.open("rules/new").submit("Preview", logic=logic, name=hostile("rule"))
        rule.submit("Save and update")
        reviewer.open("sign-off").submit("Sign off", despite_open="y", note=hostile("signed"))
        self.seen = reviewer.cell(1, "age").soup.select_one("[name=seen]")["value"]
        reviewer.open("queries/1").submit("Ask the site again", text=hostile("question"))
        said = as_csv([{"Query": 1, "Comment": hostile("answer"), "Answered by": hostile("nurse")}])
        reviewer.open("queries/sheets").submit("Check the", file=(io.BytesIO(said), file_name))
        reviewer.open("missing").submit("Show the estimates")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("app.review.exports._QUICK_CELLS", {"csv": 0})
            reviewer.download("corrected table", version="")
        reviewer.open("score/diabetes").submit("Score and rank")
        reviewer.open("studies").submit("Run the study", target="7", budget="60")
        reviewer.open("analyses").submit(
            "Run the analysis", outcome="6", predictor="7", m="5", imputes_outcome="y"
        )
        form = self.owner.get("/models/diabetes/retrain").follow("=1+file")
        form.submit("Train and compare", learners=["spline"])

    def _add_patient(self):
        patient = self.owner.get("/patients/new").submit("Save", label=hostile("label"), age="50")
        patient.submit("Save sharing", **self.sharing)
        patient.follow("Diabetes after").submit("Predict", **WOMAN)
        with self.clinic.context():
            registry.add_device(self.owner.user, "cuff-1", _only(Patient).id, None)
            bearer = f"Bearer {tokens.create_token(self.owner.user, hostile('token', ''))}"
        values = {"systolic": {"value": 190, "unit": "mmHg"}}
        reading = {"id": "1", "time": now().isoformat(), "values": values}
        sent = self.owner.client.post(
            "/api/v1/devices/cuff-1/readings", json=reading, headers={"Authorization": bearer}
        )
        assert sent.status_code == 201, sent.text

    def _gather_arguments(self):
        invitation = invitations.invite(self.owner.user, hostile("invited", ""), Role.STAFF)
        return {
            "analysis_id": _only(AnalysisRecord).id,
            "cohort_id": self.reviewer.cohort_id,
            "device": "cuff-1",
            "job_id": _only(Job, kind=EXPORT).id,
            "model_key": "diabetes",
            "number": 1,
            "page": "guide",
            "part": "analysis.zip",
            "patient_id": _only(Patient).id,
            "prediction_id": _only(PredictionRecord).id,
            "proposal_id": _only(Proposal).id,
            "row": 1,
            "score_key": "prevent",
            "scoring_id": _only(Scoring).id,
            "sheet_id": _only(ReturnedSheet).id,
            "sign_off_id": _only(Version).id,
            "study_id": _only(StudyRecord).id,
            "token": invitation,
            "token_id": _only(ApiToken).id,
            "user_id": invitations.open_invitation(invitation).user_id,
            "version_id": _only(ModelVersion).id,
        }


def _only(kind, /, **wanted):
    found = db.session.scalar(sa.select(kind).filter_by(**wanted).limit(1))
    assert found, f"No {kind.__name__} was made"
    return found
