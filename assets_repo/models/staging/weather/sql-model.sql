select
    origin,
    time_hour,
    case
        when precip > 0 then 'rain or snow'
        when visib < 3 then 'fog'
        when wind_speed > 20 then 'wind'
        else 'clear'
    end as conditions
from nyc.weather
