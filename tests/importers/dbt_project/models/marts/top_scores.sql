select order_id from {{ ref('scores') }}
