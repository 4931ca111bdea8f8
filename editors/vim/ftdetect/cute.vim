autocmd BufNewFile,BufRead *.cute setfiletype cute
