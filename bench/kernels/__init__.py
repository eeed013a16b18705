"""kcpp's CPU kernels against llama.cpp's own, in the same build."""
