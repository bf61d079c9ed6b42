version: 2
sources:
  - name: shop
    schema: public
    tables:
      - name: sales
        columns:
          - name: id
            data_tests: [unique]
models:
  - name: by_day
    columns:
      - name: day
        data_tests: [unique, not_null]
