rules:
  - name: api
    limit: 10
    window: 1s
    priorities:
      - { name: a, match: { plan: pro } }
      - { name: a }
#> headgate.yaml:7: rules[0].priorities[1].name is "a": another class has this name; choose a different one
