"""What a caller needs to know about conversions without running one."""

# Raise this when the same input should give another GGUF: stored conversions are keyed on it.
VERSION = 1

OUTPUT_TYPES = ("Q8_0", "Q4_0", "F16", "BF16", "F32")
DEFAULT_OUTPUT_TYPE = "Q8_0"
AS_STORED = ""  # the output type that keeps an old file's own
WORLD_VOCABULARY = ("rwkv", "rwkv_vocab_v20230424.txt")  # a package, and its file
