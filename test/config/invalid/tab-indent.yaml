rules:
	- name: api
#> headgate.yaml:2: not valid YAML: indent with spaces, not tabs
