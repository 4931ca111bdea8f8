# The folder that is carried to a machine with a GPU:
#   cmake --install BUILD --component gpu-kit --strip --prefix FOLDER
set(kit COMPONENT gpu-kit EXCLUDE_FROM_ALL)
install(TARGETS cutec cute-run DESTINATION bin ${kit})
install(TARGETS cutert cutesim DESTINATION lib ${kit})
install(FILES __main__.py DESTINATION . ${kit})
install(DIRECTORY kit ${PROJECT_SOURCE_DIR}/examples DESTINATION . ${kit}
  FILES_MATCHING PATTERN *.py PATTERN *.cute PATTERN __pycache__ EXCLUDE)
