"""Ended turns as OpenTelemetry traces. Only `sender` imports the SDK."""
