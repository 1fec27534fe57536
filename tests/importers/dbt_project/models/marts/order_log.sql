{{ config(materialized='incremental') }}
select order_id, {{ dollars('order_id') }} as part from {{ ref('stg_orders') }} as o
where status <> 'lost'
{%- if is_incremental() %}
  -- only what is new
  and o.order_id > (select coalesce(max(order_id), 0) from {{ this }})
{%- endif %}
