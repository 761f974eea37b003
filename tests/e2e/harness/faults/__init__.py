"""What the tests of faults share. docs/testing.md describes them."""
