"""The side port: the JSON API, metrics and pages."""
