select
    make_date(year::int, month::int, day::int) as flight_date,
    time_hour,
    carrier,
    flight as flight_number,
    tailnum as tail_number,
    origin,
    dest as destination,
    distance as miles,
    dep_delay as departure_delay,
    arr_delay as arrival_delay,
    dep_time is null as is_canceled
from nyc.flights
