project(
  'berth',
  'cpp',
  version: '0.3.0',
  meson_version: '>=1.0',
  default_options: [
    'cpp_std=c++20',
    'buildtype=release',
    'optimization=2',
    'warning_level=2',
    # Most of the time goes on templates, which a library's sources share if they are compiled as one.
    'unity=on',
    'unity_size=64',
  ],
)

cpp = meson.get_compiler('cpp')
add_project_arguments('-Wshadow', '-Wnon-virtual-dtor', language: 'cpp')
# A decision makes hundreds of calls into the C library, mostly to copy or compare a few bytes.
add_project_arguments(cpp.get_supported_arguments('-fno-plt'), language: 'cpp')
if cpp.get_id() == 'gcc' and get_option('unity') != 'off'
  # It takes each source of a unity build for a header.
  add_project_arguments('-Wno-subobject-linkage', language: 'cpp')
  # Otherwise a tenth of its time goes on collecting garbage.
  add_project_arguments('--param=ggc-min-heapsize=600000', language: 'cpp')
  if get_option('b_sanitize') == 'none'
    # Or it stops inlining in a unit so large.
    add_project_arguments('--param=inline-unit-growth=200', language: 'cpp')
  endif
endif
if cpp.get_id() == 'gcc' and get_option('b_sanitize') == 'thread'
  # It cannot see fences. The reads that they order are annotated: see shm/store/shared_bytes.hpp.
  add_project_arguments('-Wno-tsan', language: 'cpp')
endif
# On Debian 13, an older g++ links against its own libstdc++, which lacks a symbol that libfmt needs.
# The one that is loaded has it.
is_older_gcc = cpp.get_id() == 'gcc' and cpp.version().version_compare('<14')
older_gcc_link_args = is_older_gcc ? ['-Wl,--allow-shlib-undefined'] : []
add_project_link_arguments(older_gcc_link_args, language: ['c', 'cpp'])
if get_option('fuzz')
  assert(cpp.get_id() == 'clang', 'The fuzzers need libFuzzer: set CXX=clang++-19')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'cpp')
  add_project_link_arguments('-fsanitize=fuzzer-no-link', language: 'cpp')
endif

version_argument = '-DBERTH_VERSION="@0@"'.format(meson.project_version())

fmt_dep = dependency('fmt')
threads_dep = dependency('threads')
simdjson_dep = dependency('simdjson')

# Every folder is a static library that sees the headers of the folders before it and no others,
# so an include against the grain does not compile. libberth is all of them together.
layer_options = {'gnu_symbol_visibility': 'inlineshidden', 'pic': true}
if get_option('unity') == 'off'  # otherwise a library has too few compilations to repay it
  layer_options += {'cpp_pch': meson.current_source_dir() / 'pch/common.hpp'}
endif

# For code that spends its time in the layers below it: it compiles a third sooner.
warm_options = {'override_options': get_option('optimization') == '2' ? ['optimization=1'] : []}

# For code that no query, write, load or JSON operation runs: it compiles much sooner.
cold_options = {'override_options': get_option('optimization') == '0' ? [] : ['optimization=g']}

# For the tests and CLI11, whose own speed hardly matters. Their copy of a template is the one that
# the whole program links, so with no optimisation at all they would slow everything else.
is_debugging = get_option('optimization') == '0' and get_option('b_sanitize') == 'none'
light_options = {'override_options': is_debugging ? [] : ['optimization=g']}

# Under a sanitizer, optimising everything takes too long to compile and nothing too long to test.
hot_layer_options = layer_options
warm_layer_options = layer_options + warm_options
if get_option('b_sanitize') != 'none' and get_option('optimization') == '0'
  hot_layer_options += {'override_options': ['optimization=g']}
  warm_layer_options = hot_layer_options
endif

subdir('shm')
subdir('compiler')
subdir('engine')
subdir('ipc')
if get_option('wheel')
  subdir_done()
endif
subdir('tools')
subdir('packaging')
if get_option('tests') and not meson.is_subproject()
  subdir('examples')
  subdir('tests')
  subdir('perf')
endif
