cafe:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: cafe.duckdb
      schema: analytics
