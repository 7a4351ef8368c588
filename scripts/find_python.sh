#!/bin/sh
# Print the path of a Python of the version in .python-version. An argument is the only one tried.
version=$(cat "$(dirname "$0")/../.python-version")

try() {
  "$1" -c 'import sys
if "%d.%d" % sys.version_info[:2] != sys.argv[1]: sys.exit(1)
print(sys.executable)' "$version" 2>/dev/null && exit 0
}

if [ -n "$1" ]; then
  try "$1"
  echo "$1 is not Python $version. Leave PYTHON out, or name one that is." >&2
  exit 1
fi
for name in "python$version" python3 python; do
  try "$name"
done
try "$(uv python find --system "$version" 2>/dev/null)"
try "$(pyenv prefix "$version" 2>/dev/null)/bin/python"
echo "relext needs Python $version. Get it from python.org, or with: uv python install $version" >&2
exit 1
