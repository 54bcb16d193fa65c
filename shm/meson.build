shm_private = include_directories('.')

subdir('model')
subdir('store')
subdir('table')
