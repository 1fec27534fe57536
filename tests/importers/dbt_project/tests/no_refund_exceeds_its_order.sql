select * from {{ ref('orders') }} where coupon > amount
