name: cafe
profile: cafe
flags:
  send_anonymous_usage_stats: false
vars:
  methods: [credit_card, coupon, bank_transfer, gift_card]
on-run-end:
  - select 1
models:
  cafe:
    staging:
      +schema: staging
      +tags: [staging]
    marts:
      +materialized: table
seeds:
  cafe:
    prices:
      +delimiter: ";"
      +column_types:
        zip: varchar(5)
        exact: numeric(10, 2)
