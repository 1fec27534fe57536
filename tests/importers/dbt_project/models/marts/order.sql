{{ config(schema='staging', alias='order') }}
select stg_shop__regions.name, code, zip, price * 3 as triple, exact, active, answer, seen, "Shelf Name"
from {{ ref('stg_shop__regions') }}, {{ ref('prices') }}
