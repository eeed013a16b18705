"""What an earlier pin's llama.h had, and this one has dropped or changed. So far there is nothing.

Each is a thin wrapper over `pinned`, with the signature that tests/libllama/promised.txt gives it. Once it is in
`__all__`, it takes its name in kcpp.libllama.
"""

__all__: list[str] = []
