"""What an agent did in a turn or a conversation. `build.summarise` makes it for every view."""
