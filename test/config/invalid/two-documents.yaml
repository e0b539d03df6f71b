namespace: a
---
namespace: b
#> headgate.yaml:2: a second YAML document starts here; remove the "---"
