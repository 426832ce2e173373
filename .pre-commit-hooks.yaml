# One run takes all the files, since a cause that several of them reach is reported once.
- id: addrlint
  name: addrlint
  description: Find address bugs in CUDA, C++, Triton and the CuTe DSL. A release installs its wheel.
  entry: addrlint check --force-exclude
  language: python
  files: (?i)\.(cu|cuh|h|hpp|hh|hxx|inl|cc|cpp|cxx|hip|py)$
  require_serial: true

- id: addrlint-system
  name: addrlint
  description: Find address bugs in CUDA, C++, Triton and the CuTe DSL, with the addrlint on PATH.
  entry: addrlint check --force-exclude
  language: system
  files: (?i)\.(cu|cuh|h|hpp|hh|hxx|inl|cc|cpp|cxx|hip|py)$
  require_serial: true
