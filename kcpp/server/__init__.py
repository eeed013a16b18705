"""The HTTP server. Each dialect only translates: its JSON into the one Request, and the events back."""
