import json
import tempfile
from pathlib import Path

import pyarrow.compute as pc
from delay_model import fit, predict

FLIGHTS = """
select hour(time_hour) as hour, carrier, origin, arrival_delay::double as arrival_delay
from staging.flights
where arrival_delay is not null and (month(flight_date) = :month) = :is_held_out
"""


def run(context, params):
    training = context.query(FLIGHTS, month=params["held_out_month"], is_held_out=False)
    held_out = context.query(FLIGHTS, month=params["held_out_month"], is_held_out=True)
    model = fit(training)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.json").write_text(json.dumps(model))
        version = context.save_model("delay", folder)

    def error(expected):
        return pc.mean(pc.power(pc.subtract(held_out["arrival_delay"], expected), 2)).as_py() ** 0.5

    yield {
        "version": version,
        "flights": len(training),
        "error": error(predict(model, held_out)),
        "error_of_the_mean": error(model["mean"]),
    }
