#!/bin/sh
# Names every tool that the build lacks, and how to get it. The Makefile sets PYTHON and CXX.
status=0

lacks() {
    echo "kcpp needs $1. To get it: $2" >&2
    status=1
}

if ! $PYTHON -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    lacks "Python 3.11 or later" "apt install python3, or dnf install python3; or name one: make PYTHON=python3.12"
elif ! $PYTHON -c 'import ensurepip, venv' 2>/dev/null && [ ! -x .venv/bin/pip ]; then
    lacks "Python's venv module" "apt install python3-venv"
fi
if ! $CXX --version >/dev/null 2>&1; then
    lacks "a C++ compiler ($CXX)" "apt install g++, or dnf install gcc-c++"
fi
if ! node -e 'const [major, minor] = process.versions.node.split("."); process.exit(major * 100 + +minor < 2019 ? 1 : 0)' 2>/dev/null; then
    lacks "Node.js 20.19 or later" "see nodejs.org/en/download"
elif ! command -v npm >/dev/null; then
    lacks "npm" "apt install npm, or dnf install npm"
fi
exit $status
