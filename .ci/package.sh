#!/usr/bin/env bash
# Build the source archive and, from it, the wheel. Install the wheel outside the checkout, bare and with each
# extra alone, and run the main job from each. Needs uv on PATH.
# Usage: .ci/package.sh [URL]     With a URL, such as git+file:///path/to/checkout, install that instead.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

url=${1:-}
if [ -z "$url" ]; then
  uv build --quiet --python python3 --out-dir dist "$root"
  ls dist/*.tar.gz dist/*.whl
  url=file://$(ls "$scratch"/dist/*.whl)
fi

for extra in "" langchain agents llamaindex pdf; do
  echo "--- ctx-integrations${extra:+[$extra]}"
  venv=$scratch/venv-$extra
  uv venv --quiet --python python3 "$venv"
  uv pip install --quiet --python "$venv/bin/python" "ctx-integrations${extra:+[$extra]} @ $url"
  "$venv/bin/python" -I "$root/.ci/main_job.py" "$extra"
done
