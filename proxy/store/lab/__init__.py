"""The lab's jobs and runs."""
