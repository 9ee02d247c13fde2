import numpy as np
import pandas as pd
import pytest

from app.engine.detect.cells.model import CellModel
from app.engine.detect.cells.posterior import Posterior
from app.engine.tables.frames import table_from_frame


def markers(seed, visits):
    """Related markers with blanks, swaps and slips of every size."""
    random = np.random.default_rng(seed)
    shared = random.normal(size=(400 // visits, 3)).repeat(visits, axis=0) @ random.normal(
        size=(3, 14)
    )
    own = random.normal(size=(400 // visits, 14)).repeat(visits, axis=0)
    values = 40 + 9 * np.arange(14) + 3 * (shared + own / 8) + random.normal(0, 0.3, shared.shape)
    values += (random.random(values.shape) < 0.01) * random.choice([-20, 30], values.shape)
    values[::67, 4:6] = values[::67, 5:3:-1]
    frame = (
        pd.DataFrame(values.round(1)).add_prefix("marker_").mask(random.random(values.shape) < 0.1)
    )
    return table_from_frame(frame.assign(patient_id=np.arange(400) // visits + 1000))


@pytest.mark.parametrize(("seed", "visits"), [(0, 1), (1, 1), (2, 5), (3, 8)])
def test_weighing_only_what_a_hidden_cell_reaches_equals_weighing_everything(
    seed, visits, monkeypatch
):
    table = markers(seed, visits)
    model = CellModel().fit(table)
    features = model.transform(table)
    assert (features["odds"] != features["first_odds"]).sum() > 20

    def hide(self, hidden):
        self.hidden, every = hidden, np.arange(len(hidden))
        self._forecast(every)
        self._weigh(every)

    monkeypatch.setattr(Posterior, "_hide", hide)
    pd.testing.assert_frame_equal(model.transform(table), features, atol=1e-9)
