```yaml
namespace: a
```
#> headgate.yaml:1: not valid YAML: this is a Markdown code fence; remove it
