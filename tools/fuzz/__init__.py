"""Coverage-guided fuzzing of the file readers. Each harness has `seeds()` and `check(data)`."""
