{{ config(materialized='incremental', unique_key='order_date') }}
select order_date, count(*) as orders from {{ ref('stg_orders') }}
{% if is_incremental() %}
where order_date not in (select order_date from {{ this }})
{% endif %}
group by 1
