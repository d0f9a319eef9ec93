---
# `make execution-environment` puts the engine's wheel in dist/, and writes the build context to dist/context.
version: 3

images:
  base_image:
    name: python:3.13-slim

dependencies:
  python_interpreter:
    python_path: /usr/local/bin/python3
  ansible_core:
    package_pip: ansible-core>=2.19
  ansible_runner:
    package_pip: ansible-runner>=2.4

additional_build_files:
  - src: ../dist/clues_engine-*.whl
    dest: wheels

additional_build_steps:
  prepend_base:
    - RUN apt-get update && apt-get install --yes --no-install-recommends git ipmitool openssh-client && rm -rf /var/lib/apt/lists/*
  append_final:
    # The wheel holds the collection too. A second copy, from Galaxy or a tarball, would shadow it.
    - COPY _build/wheels /tmp/wheels
    - RUN $PYCMD -m pip install --no-cache-dir "$(ls /tmp/wheels/*.whl)[all]" && rm -r /tmp/wheels

options:
  package_manager_path: /usr/bin/apt-get
