# Writes OUTPUT, a C file that holds every .cute file of FOLDER.
file(GLOB paths ${FOLDER}/*.cute)
set(arrays "")
set(entries "")
foreach(path ${paths})
  get_filename_component(name ${path} NAME_WE)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND arrays "static const unsigned char text_${name}[] = {${bytes}0};\n")
  string(APPEND entries "    {\"${name}\", (const char *)text_${name}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"frontend/library.h\"\n${arrays}"
                     "const LibraryFile library_files[] = {\n${entries}    {0, 0},\n};\n")
