"""The one error of this package, and the next steps that its messages share."""

GET_A_GGUF = "Use a GGUF of this model: search Hugging Face for one, or make it with llama.cpp's convert_hf_to_gguf.py."
GET_IT_AGAIN = "Download the model again."


class ConversionError(Exception):
    """A model cannot be converted. The message is one line, with the cause and the next step.

    It names files relative to the model's folder, so the caller says which model it was.
    """
