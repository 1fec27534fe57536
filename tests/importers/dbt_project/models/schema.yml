sources:
  - name: shop
    schema: legacy
    tables:
      - name: regions
        columns:
          - name: name
            data_tests: [not_null]

exposures:
  - name: weekly_report
    type: dashboard
    owner: {email: reports@example.com}
    depends_on: [ref('orders')]

groups:
  - name: finance
    owner: {email: finance@example.com}

models:
  - name: orders
    description: One row per order.
    config:
      group: finance
      tags: [daily]
      meta: {tier: 1}
    data_tests:
      - dbt_utils.unique_combination_of_columns:
          arguments: {combination_of_columns: [order_id, customer_id]}
      - dbt_utils.expression_is_true:
          arguments: {expression: "amount >= coupon"}
    columns:
      - name: order_id
        description: The order's number.
        data_tests: [unique, not_null, positive]
      - name: customer_id
        data_tests:
          - accepted_values:
              arguments: {values: [1, 2, 3]}
              config: {where: "customer_id < 4"}
          - relationships:
              arguments: {to: "ref('stg_customers')", field: customer_id}
      - name: status
        data_tests:
          - accepted_values:
              name: known_status
              arguments: {values: [placed, completed]}
              config: {severity: warn, where: "order_id > 1"}
      - name: amount
        data_tests:
          - not_null:
              config: {error_if: ">5", warn_if: ">5"}
          - dbt_utils.accepted_range:
              arguments: {min_value: 0, max_value: 1000}
      - name: dropped_long_ago
        description: The documentation is out of date.
