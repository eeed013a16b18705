# Builds the single file for each system. A tag such as v0.1.0 also gets a draft release with the files.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  binary:
    name: ${{ matrix.file }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 350
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest Ubuntu, since a file needs the glibc that it was built with.
          - { file: kcpp-linux-x64, system: ubuntu-22.04, vulkan: 1, cuda: 0 }
          - { file: kcpp-linux-x64-cuda, system: ubuntu-22.04, vulkan: 1, cuda: 1 }
          - { file: kcpp-windows-x64.exe, system: windows-2022, vulkan: 1, cuda: 0 }
          - { file: kcpp-windows-x64-cuda.exe, system: windows-2022, vulkan: 1, cuda: 1 }
          - { file: kcpp-macos-arm64, system: macos-15, vulkan: 0, cuda: 0 }
    defaults:
      run:
        shell: bash
    env:
      PORTABLE: 1
      VULKAN: ${{ matrix.vulkan }}
      CUDA: ${{ matrix.cuda }}
      FILE: dist/${{ matrix.file }}
      MACOSX_DEPLOYMENT_TARGET: "14.0"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - if: runner.os == 'Windows'
        uses: ilammy/msvc-dev-cmd@v1
      - if: runner.os == 'Windows'
        name: Use MSVC, and not the MinGW that is on the path too
        run: printf 'CC=cl\nCXX=cl\n' >> "$GITHUB_ENV"
      - if: matrix.vulkan == 1
        uses: humbletim/install-vulkan-sdk@v1.2
        with:
          version: 1.4.309.0
      - if: matrix.cuda == 1
        uses: Jimver/cuda-toolkit@v0.2.23
        with:
          cuda: 12.8.1
          method: network
          sub-packages: >-
            ${{ runner.os == 'Linux' && '["nvcc", "cudart-dev", "cccl", "driver-dev"]'
            || '["nvcc", "cudart", "cublas", "cublas_dev", "thrust"]' }}
          non-cuda-sub-packages: ${{ runner.os == 'Linux' && '["libcublas", "libcublas-dev"]' || '[]' }}

      # What `make binary` does. Windows has no make.
      - name: Install the Python packages
        run: |
          python -m pip install 'pip>=25.1'
          python -m pip install --editable . --group binary
      - name: Build the browser app
        working-directory: kcpp_ui
        run: npm ci && npm run build
      - name: Build llama.cpp and the adapter
        run: |
          cmake -S . -B build/adapter -G Ninja -DCMAKE_BUILD_TYPE=Release "-DPython_EXECUTABLE=$(command -v python)"
          cmake --build build/adapter
          cmake --install build/adapter --prefix .
      - name: Pack the single file
        run: python -m release.binary build/llama.cpp/prefix "$FILE"

      - name: Try it on a real model
        run: |
          "$FILE" hf:HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0 --usecpu --gendefaults '{"temperature": 0}' \
            --genlimit 4 --prompt 'The capital of France is' | grep Paris
      - if: runner.os != 'Windows'
        name: Wrap it, since a bare download loses its permission to run
        run: tar --create --gzip --file "$FILE.tar.gz" --directory dist "$(basename "$FILE")" && rm "$FILE"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.file }}
          path: dist/*
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: binary
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum kcpp-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --title "kcpp $GITHUB_REF_NAME" --generate-notes kcpp-* SHA256SUMS
