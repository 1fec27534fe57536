{% test unique_combination_of_columns(model, combination_of_columns) %}
select 1 from {{ model }} group by {{ combination_of_columns | join(', ') }} having count(*) > 1
{% endtest %}

{% test expression_is_true(model, expression) %}
select 1 from {{ model }} where not ({{ expression }})
{% endtest %}

{% test accepted_range(model, column_name, min_value, max_value) %}
select 1 from {{ model }} where {{ column_name }} not between {{ min_value }} and {{ max_value }}
{% endtest %}
