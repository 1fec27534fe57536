{{ config(post_hook='select 1') }}
select people.customer_id, first_name, count(o.order_id) as orders, sum(o.amount) as spent
from {{ ref('stg_customers') }}
left join {{ ref('orders') }} as o on o.customer_id = people.customer_id
group by 1, 2
