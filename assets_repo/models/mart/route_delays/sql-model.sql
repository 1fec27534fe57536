select
    flights.origin,
    flights.destination,
    airports.name as airport,
    count(*) as flights,
    round(avg(flights.arrival_delay), 2) as mean_arrival_delay
from staging.flights as flights
left join nyc.airports as airports on airports.faa = flights.destination
group by flights.origin, flights.destination, airports.name
