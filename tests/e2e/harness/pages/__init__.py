"""The examples of README.md and docs/*.md: finding them, and following them as a reader would."""
