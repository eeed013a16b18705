"""OpenAI's forms of messages and replies, without HTTP. The server's dialects and the library both speak them."""
