{% snapshot order_changes %}
{{ config(unique_key='order_id', strategy='timestamp', updated_at='changed') }}
select order_id, status, order_date::timestamp as changed from {{ ref('stg_orders') }}
{% endsnapshot %}
