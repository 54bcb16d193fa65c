"""Installs into a scratch folder, and uses that copy as a new user would."""

import os
import re
import subprocess

from harness import BUILD, ROOT, TableTest


class InstallTest(TableTest):
    def setUp(self):
        super().setUp()
        stage = self.scratch / "stage"
        self.shell(f"meson install -C '{BUILD}' --no-rebuild --destdir '{stage}'")
        self.library = next(stage.rglob("libberth.so"))
        self.prefix = next(stage.rglob("bin/berth")).parents[1]
        self.environment = {
            "PATH": f"{self.prefix}/bin:{os.environ['PATH']}",
            "LD_LIBRARY_PATH": str(self.library.parent),
            "PKG_CONFIG_PATH": str(self.library.parent / "pkgconfig"),
            "PKG_CONFIG_SYSROOT_DIR": str(stage),
        }

    environment = {}

    def shell(self, script):
        return subprocess.check_output(
            ["bash", "-ec", script], cwd=self.scratch, env=os.environ | self.environment, text=True
        )

    def test_cpp_and_c_programs_build_with_pkg_config(self):
        flags = "$(pkg-config --cflags --libs berth)"
        output = self.shell(
            f"""c++ -std=c++20 '{ROOT}/examples/producer.cpp' {flags} -o producer
            cc -std=c99 -pedantic '{ROOT}/examples/place.c' {flags} -o place
            ./producer ./table && ./place ./table"""
        )
        self.assertIn("placed on node", output)

    def test_a_cmake_project_finds_the_package(self):
        output = self.shell(
            f"""cmake -G Ninja -S '{ROOT}/examples' -B out -DCMAKE_PREFIX_PATH='{self.prefix}'
            cmake --build out --target producer zookeeper_hbase
            out/producer ./table && out/zookeeper_hbase ./table"""
        )
        self.assertIn("zk on node", output)

    def test_the_library_exports_only_what_its_headers_declare(self):
        declared = "".join(path.read_text() for path in self.prefix.glob("include/berth/*"))
        symbols = self.shell(f"nm -DCj --defined-only '{self.library}'").splitlines()
        self.assertIn("berth_place", symbols)
        for symbol in symbols:
            name = re.sub(r"^(typeinfo( name)?|vtable) for |\[abi:\w+\]|\(.*", "", symbol)
            self.assertNotRegex(name, "::State::")
            for word in re.findall(r"\w+", name):
                self.assertRegex(declared, rf"\b{word}\b", symbol)

    def test_each_cpp_symbol_names_the_minor_version_and_the_soname_does_not(self):
        major, minor = re.search(r"(\d+)\.(\d+)", self.shell("berth --version")).groups()
        symbols = self.shell(f"nm -DCj --defined-only '{self.library}'").splitlines()
        cpp_symbols = [symbol for symbol in symbols if not re.fullmatch(r"berth_\w+", symbol)]
        self.assertTrue(cpp_symbols)
        for symbol in cpp_symbols:
            self.assertRegex(symbol, rf"^([\w ]+ for |std::hash<)?berth::v{major}_{minor}::")
        self.assertIn("[libberth.so.0]", self.shell(f"readelf -d '{self.library}'"))

    def test_the_manual_page_has_every_subcommand_and_option(self):
        page = (self.prefix / "share/man/man1/berth.1").read_text().replace("\\-", "-")
        for part in ["berth place", "--dry-run", "berth roles apply", "berth queues resolve"]:
            self.assertIn(part, page)

    def test_completion_offers_subcommands_and_options(self):
        def offers(*words):
            return self.shell(
                f"""source '{self.prefix}/share/bash-completion/completions/berth'
                COMP_WORDS=(berth {' '.join(words)}) COMP_CWORD={len(words)}
                _berth || true; echo "${{COMPREPLY[@]}}" """
            ).split()

        self.assertEqual(offers("que"), ["query", "queues"])
        self.assertEqual(offers("roles", "''"), ["apply", "plan"])
        self.assertEqual(offers("place", "prod", "--dr"), ["--dry-run"])
