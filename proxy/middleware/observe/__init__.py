"""What is on by default. It adds to the record, and changes no reply."""
