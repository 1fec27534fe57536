{{ config(alias='People') }}

-- One row per customer; not "cafe"."analytics"."raw_orders".
SELECT   id AS customer_id,
         raw_customers.first_name
FROM     {{ ref('raw_customers') }}
