select day, count(*) as orders, sum(amount) as total
from shop.orders
where status = 'paid' and amount >= :min_amount
group by day
order by day
