"""The binding to expose.h (`native`), and the same calls on a model in a worker process (`remote`)."""
