with flown as (
    select distinct carrier, tail_number from staging.flights
)

select
    flown.carrier,
    count(*) as planes,
    round(avg(2013 - planes.year), 1) as mean_age
from flown
join nyc.planes as planes on planes.tailnum = flown.tail_number
group by flown.carrier
