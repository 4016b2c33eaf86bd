"""The test harness: a scripted model server, and a running thinktap with a client for it."""
