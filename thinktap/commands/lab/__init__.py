"""The lab's commands, which are experimental."""
