#!/usr/bin/env bash
# From a model of your own to a table, a video and an ONNX file, all written to the current folder.
# It needs the train and onnx extras.   Usage: run.sh VIDEO
set -euo pipefail
video=${1:?Give a video to train on}
here=$(dirname "$0")
mine=(--import "$here/my_model.py")

# The first call stops early, as if it had run out of time. The second resumes.
jaxvfi train "${mine[@]}" --config "$here/my.toml" --data "$video" --minutes 0.001
jaxvfi train "${mine[@]}" --config "$here/my.toml" --data "$video"

# Training held out the start of the video, which is what is scored here.
jaxvfi eval "${mine[@]}" --model swift runs/my --data "$video" --every 2 --per-clip 2 --metrics lpips --json scores.json
jaxvfi interpolate "${mine[@]}" --model runs/my "$video" -o my.mp4 --factor 2 --duration 0.5
jaxvfi export "${mine[@]}" --model runs/my -o my.onnx
