"""The test cluster, and what the tests put in it. tests/kubernetes/README.md has the tour."""
