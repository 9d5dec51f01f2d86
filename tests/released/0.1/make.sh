#!/usr/bin/env bash
# How the other files here were made, with rolerules at commit 3018e6b.
set -euo pipefail
cd "$(dirname "$0")"
code="--network shelf.py:network --interpreter shelf.py:interpret --features shelf.py:features"

rolerules run --config run.toml --out run
rolerules audit run $code --rules LTR --save audit.json
rolerules run --config low-rank.toml --out low-rank
rolerules sweep sweep.toml --out sweep && mv sweep/sweep.json . && rm -r sweep
rolerules train-network --train run/train.txt --test run/test.txt --steps 150 --out gru.safetensors
rolerules train-network --task digits-copy --architecture tree/bi --steps 600 --out tree.safetensors
python ../observe.py .
