#!/usr/bin/env bash
# How the other files here were made, with rolerules at commit 3420716. $1 is a clone at that commit.
set -euo pipefail
cd "$(dirname "$0")"
export PYTHONDONTWRITEBYTECODE=1
rolerules() { python -m rolerules "$@"; }

# A run records the full path of any code outside its folder, so each folder has its own.
python inputs.py
mkdir run each-word exports && cp shelf.py run && cp shelf.py each-word
rolerules run --config run.toml --out run --jobs 1 --overwrite
rolerules run --config each-word.toml --out each-word --jobs 1 --overwrite
rolerules run --config pretrained.toml --layer 1 --out pretrained --jobs 1 --overwrite
rolerules run --config no-decoder.toml --out no-decoder --jobs 1

code="--network shelf.py:network --interpreter shelf.py:interpret --features shelf.py:features,shelf.py:roles"
rolerules audit run $code --rules LTR --save audit.json
rolerules sweep sweep.toml --out sweep --workers 1 && mv sweep/sweep.json . && rm -r sweep
rolerules layers --config pretrained.toml --layers 0,2 --out layers
sed "s|$PWD/||" layers/layers.json > layers.json && rm -r layers

for rules in formula outline hosts; do
  rolerules export $rules.rules --to json --out exports/$rules.json
  rolerules export $rules.rules --to python --out exports/$rules.py
done
rolerules equation no-decoder --rules no-decoder/fitted.rules --out exports/encoder.py
find . \( -name .lock -o -name "*.pdf" \) -delete  # The PDFs are large, and `report` draws them again.
python observe.py commands.txt "$1" > observed.json
