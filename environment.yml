# For a machine without apt. See docs/installing.md.
name: hookscope
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - binutils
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
  - libprotobuf
  - pcre2
  - libutf8proc
  - libpng
  - zlib # pkg-config wants it for libpng.
  - libjpeg-turbo
  - libwebp-base
  - libsndfile
  - soxr
  - gtest
  - gmock
  - fonts-conda-forge
