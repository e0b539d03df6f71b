rules:
  - { name: api, limit: 1,000, window: 1s }
#> headgate.yaml:2: rules[0].000: unknown key; a comma ends a value inside { }, so write numbers as 1500 or 1.5
