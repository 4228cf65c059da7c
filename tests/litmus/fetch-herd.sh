#!/bin/sh
# fetch-herd.sh DIRECTORY: makes DIRECTORY/herd7, on a Debian that has no herdtools7 of its own.
# That package is only in unstable, so it is unpacked with the libraries that it needs. Nothing is
# installed, and the system's own lists of packages are left alone.
set -eu
mkdir -p "$1/unpacked" "$1/apt/lists/partial" "$1/apt/none"
cd "$1"
# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$')
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror unstable main" >apt/sources

apt_unstable() {
    apt-get -qq -o "Dir::Etc::sourcelist=$PWD/apt/sources" -o "Dir::Etc::sourceparts=$PWD/apt/none" \
        -o "Dir::State::lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt" -o Acquire::Languages=none "$@"
}
apt_unstable update
apt_unstable download herdtools7/unstable libc6/unstable libgmp10/unstable
for package in ./*.deb; do
    dpkg-deb --extract "$package" unpacked
done
rm -r ./*.deb apt

root=$PWD/unpacked/usr
loader=$(find "$root/lib" -type f -name 'ld-linux*')
models=$(find "$root" -name rc11.cat)
cat >herd7 <<END
#!/bin/sh
exec "$loader" --library-path "${loader%/*}" "$root/bin/herd7" -set-libdir "${models%/*}" "\$@"
END
chmod +x herd7
