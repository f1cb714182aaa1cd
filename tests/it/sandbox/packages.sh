#!/bin/sh
# Fills the current folder with a registry that has the package `left` for npm, pip and cargo.
set -e
mkdir -p npm pypi/left crates/le/ft build/package build/left-1.0.0/src build/left-1.0.0.dist-info
cd build

echo '{"name":"left","version":"1.0.0"}' >package/package.json
echo 'console.log("from npm")' >package/index.js
tar czf ../npm/left.tgz package
echo '{"name":"left","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"left",
  "version":"1.0.0","dist":{"tarball":"http://npm.test/npm/left.tgz"}}}}' >../npm/left

wheel=left-1.0.0-py3-none-any.whl
echo 'print("from python")' >left.py
printf 'Metadata-Version: 2.1\nName: left\nVersion: 1.0.0\n' >left-1.0.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >left-1.0.0.dist-info/WHEEL
: >left-1.0.0.dist-info/RECORD
/usr/bin/python3 -m zipfile -c "../pypi/$wheel" left.py left-1.0.0.dist-info
echo "<!DOCTYPE html><a href=\"../$wheel\">$wheel</a>" >../pypi/left/index.html

printf '[package]\nname = "left"\nversion = "1.0.0"\n' >left-1.0.0/Cargo.toml
echo 'pub const WORDS: &str = "from cargo";' >left-1.0.0/src/lib.rs
tar czf ../crates/left.crate left-1.0.0
sum=$(sha256sum ../crates/left.crate | cut -d ' ' -f 1)
echo '{"dl":"http://cargo.test/crates/{crate}.crate"}' >../crates/config.json
printf '{"name":"left","vers":"1.0.0","deps":[],"features":{},"cksum":"%s"}\n' "$sum" >../crates/le/ft/left
