#!/bin/sh
# Runs a part of a plugin: in the environment of the `contemplator` on PATH, or else from this package.
here=$(cd "$(dirname "$0")" && pwd)
installed=$(command -v contemplator)
case $installed in
  /*)
    # The bootstrap links its own command into PATH, and must still run first to notice an update.
    python=$(dirname "$(realpath "$installed")")/python
    case $python in
      */contemplator/env-*) ;;
      *) [ -x "$python" ] && exec "$python" -I -m contemplator.cli.plugin "$1" ;;
    esac
    ;;
esac
for name in python3 python3.15 python3.14 python3.13 python3.12 python3.11; do
  python=$(command -v $name)
  case $python in
    /*) "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null &&
      exec "$python" -I "$here/launch.py" "$1" ;;
  esac
done
if command -v uv >/dev/null; then
  # From the home folder, so that the user's project has no say in which Python it is.
  exec uv run --quiet --no-project --no-config --directory "$HOME" --python '>=3.11,<3.15' \
    python -I "$here/launch.py" "$1"
fi
echo "it needs Python 3.11 or newer, or uv, and found neither on PATH" >&2
exit 1
