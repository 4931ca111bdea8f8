add_library(cute_support STATIC arena.c context.c warning.c diagnostic.c source.c text.c)
