"""The path of a request, and the record that it leaves."""
