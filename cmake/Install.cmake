include(GNUInstallDirs)

# The program looks for these at ../share/hookscope from its own folder.
install(TARGETS hookscope RUNTIME DESTINATION bin)
install(DIRECTORY resources/examples resources/tutorials DESTINATION share/hookscope PATTERN "*.py" EXCLUDE
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY app/python/hookscope DESTINATION share/hookscope/python PATTERN __pycache__ EXCLUDE)

set(desktop resources/desktop)
install(FILES ${desktop}/hookscope.desktop DESTINATION share/applications)
install(FILES ${desktop}/hookscope.svg DESTINATION share/icons/hicolor/scalable/apps)
install(FILES ${desktop}/hookscope.xml DESTINATION share/mime/packages)
install(FILES ${desktop}/hookscope.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${desktop}/completion.bash DESTINATION share/bash-completion/completions RENAME hookscope)
install(FILES ${desktop}/completion.zsh DESTINATION share/zsh/vendor-completions RENAME _hookscope)
install(FILES README.md LICENSE DESTINATION share/doc/hookscope)
install(DIRECTORY docs DESTINATION share/doc/hookscope)
# Libraries outside the system's folders, as in a conda environment, must still be found.
set_target_properties(hookscope PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME hookscope)
set(CPACK_PACKAGE_CONTACT "The Hookscope project")
set(CPACK_PACKAGE_DESCRIPTION
    "Opens PyTorch, PaddlePaddle and ONNX models, attaches hooks by clicking, and\nfinds where a NaN, a dead gradient or a float16 fault starts.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded at run time, so the linker does not know of them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "qt6-qpa-plugins, graphviz, fonts-dejavu-core")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "fonts-inter, python3-venv")
include(CPack)
