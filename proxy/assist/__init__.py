"""What features use to change a reply: sub-requests, the reply plan, approvals and our prompts."""
