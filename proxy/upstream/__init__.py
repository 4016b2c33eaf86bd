"""Model servers: finding them, what each can do, and sending to them."""
