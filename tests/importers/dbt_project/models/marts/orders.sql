with totals as (
    select
        order_id,
        {%- for method in var('methods') %}
        sum(case when payment_method = '{{ method }}' then amount else 0 end) as {{ method }},
        {%- endfor %}
        sum(amount) as amount
    from {{ ref('paid') }}
    group by 1
)
select * from {{ ref('stg_orders') }} left join totals using (order_id)
