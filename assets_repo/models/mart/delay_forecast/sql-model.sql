select
    hour,
    _model,
    count(*) as flights,
    round(avg(expected_delay), 1) as expected_delay,
    round(avg(arrival_delay), 1) as actual_delay
from forecast.flights
group by hour, _model
