#!/usr/bin/env bash
# How the other files here were made, with rolerules at commit 7fcbbe2. $1 is a clone at that commit.
set -euo pipefail
cd "$(dirname "$0")"
export PYTHONDONTWRITEBYTECODE=1
rolerules() { python -m rolerules "$@"; }

# A run records the full path of any code outside its folder, so each folder has its own.
mkdir -p run word-by-word/final && cp shelf.py run && cp racks.py word-by-word/final
rolerules run --config run.toml --out run --jobs 1 --overwrite
rolerules layers --grammar racks.lark --network word-by-word/final/racks.py:network --at each \
  --hidden ITEM --max-fitted-rules 1 --out word-by-word --overwrite

python model.py
map() { rolerules layers --network model --trials 12 "$@"; }
map --prompts template.toml --heads --out template
map --prompts pairs.csv --layers 0,2 --out pairs
map --prompts chat.toml --chat --layers 0,2 --out chat
map --grammar pets.lark --at each --layers 0,2 --out grammar

find . \( -name .lock -o -name "*.pdf" \) -delete  # The PDFs are large.
python ../0.2/observe.py commands.txt "$1" > observed.json
python steer.py > steered.json
