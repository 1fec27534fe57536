import json

from delay_model import predict

FLIGHTS = """
select flight_date, carrier, flight_number, origin, hour(time_hour) as hour, arrival_delay
from staging.flights
where month(flight_date) = :month
"""


def run(context, params):
    model = json.loads((context.load_model("delay") / "model.json").read_text())
    flights = context.query(FLIGHTS, month=params["month"])
    return flights.append_column("expected_delay", predict(model, flights))
