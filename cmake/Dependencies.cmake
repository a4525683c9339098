find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(fmt REQUIRED)
find_package(dnnl REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Qt6 REQUIRED COMPONENTS Widgets Charts Concurrent Svg)

# These have no CMake package on Debian 12, or one that needs files which it does not ship.
find_package(PkgConfig REQUIRED)
pkg_check_modules(Highway REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(Zip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(Toml REQUIRED IMPORTED_TARGET tomlplusplus)
pkg_check_modules(Graphviz REQUIRED IMPORTED_TARGET libgvc)
pkg_check_modules(Media REQUIRED IMPORTED_TARGET libpcre2-8 libutf8proc sentencepiece libpng libjpeg libwebp
                  sndfile soxr)
pkg_check_modules(Protobuf REQUIRED IMPORTED_TARGET protobuf-lite)
