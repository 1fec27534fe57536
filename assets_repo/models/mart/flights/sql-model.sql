select
    flights.flight_date,
    case
        when month(flights.flight_date) in (3, 4, 5) then 'Spring'
        when month(flights.flight_date) in (6, 7, 8) then 'Summer'
        when month(flights.flight_date) in (9, 10, 11) then 'Autumn'
        else 'Winter'
    end as season,
    hour(flights.time_hour) as scheduled_hour,
    regexp_replace(airlines.name, ' (Inc\.|Co\.|Corporation)$', '') as airline,
    case flights.origin when 'EWR' then 'Newark' when 'LGA' then 'LaGuardia' else flights.origin end as airport,
    coalesce(airports.name, flights.destination) as destination,
    flights.miles,
    flights.departure_delay,
    flights.arrival_delay,
    flights.arrival_delay < 15 as is_on_time,
    flights.is_canceled
from staging.flights as flights
left join nyc.airlines as airlines on airlines.carrier = flights.carrier
left join nyc.airports as airports on airports.faa = flights.destination
