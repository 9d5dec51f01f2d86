#!/usr/bin/env bash
# Train the six networks of these studies. Usage: train.sh FOLDER_OF_THE_OFFICIAL_SCAN_FILES
set -euo pipefail
scan=$(cd "${1:?give the folder that holds tasks_train_simple.txt and the other splits}" && pwd)
mkdir -p "$(dirname "$0")/networks"
cd "$(dirname "$0")/networks"

train() {
  [ -e "$1.json" ] || rolerules train-network --out "$1.safetensors" --overwrite "${@:2}"
}

train seed0 --checkpoint={100,300,1000,3000,10000,22000}
train seed1 --seed 1
train seed2 --seed 2
for split in simple length addprim_jump; do
  cp -f "$scan"/tasks_{train,test}_"$split".txt .
  train "$split" --train "tasks_train_$split.txt" --test "tasks_test_$split.txt"
done
