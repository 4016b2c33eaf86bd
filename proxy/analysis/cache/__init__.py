"""Why a server read a prompt again."""
