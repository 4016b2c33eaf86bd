"""The lab's pages and routes."""
