"""Measures kcpp beside other servers, from outside, through /v1/completions. See docs/performance.md."""
