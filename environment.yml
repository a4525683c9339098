# For a machine without apt. See docs/installing.md.
name: hookscope
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - ninja
  - pkg-config
  - qt6-main
  - qt6-charts
  - libgl-devel
  - onednn=*=omp*
  - eigen
  - libhwy
  - graphviz
  - nlohmann_json
  - tomlplusplus
  - libzip
  - cli11
  - fmt
  - protozero
  - pcre2
  - libutf8proc
  - libsentencepiece
  - libpng
  - libjpeg-turbo
  - libwebp-base
  - libsndfile
  - soxr
  - gtest
  - gmock
  - fonts-conda-forge
