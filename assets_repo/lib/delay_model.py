"""A flight's expected delay: the mean of all flights, plus what its hour, airline and airport add."""

import pyarrow as pa
import pyarrow.compute as pc

FACTORS = ("hour", "carrier", "origin")


def fit(flights: pa.Table) -> dict:
    model = {"mean": pc.mean(flights["arrival_delay"]).as_py(), "effects": {}}
    for factor in FACTORS:
        rest = pc.subtract(flights["arrival_delay"], predict(model, flights))
        means = (
            pa.table({"value": flights[factor], "rest": rest}).group_by("value").aggregate([("rest", "mean")])
        )
        model["effects"][factor] = means.to_pydict()
    return model


def predict(model: dict, flights: pa.Table) -> pa.Array:
    expected = pa.repeat(model["mean"], len(flights))
    for factor, effects in model["effects"].items():
        places = pc.index_in(flights[factor], pa.array(effects["value"]))
        expected = pc.add(expected, pc.take(effects["rest_mean"], places).fill_null(0))
    return expected
