"""What deserves attention now, and the figures of the day."""
