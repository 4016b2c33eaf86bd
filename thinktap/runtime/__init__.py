"""The running process: its ports, its console and its service manager."""
