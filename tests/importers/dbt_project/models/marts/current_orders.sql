select order_id, status, dbt_valid_to is null as is_current from {{ ref('order_history') }}
