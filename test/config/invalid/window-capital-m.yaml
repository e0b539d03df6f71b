rules:
  - name: api
    limit: 10
    window: 1M
#> headgate.yaml:4: rules[0].window is "1M": "M" could mean minutes or months; write "m" for minutes, or days such as 30d
