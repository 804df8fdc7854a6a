#!/bin/sh
# Tests one end of the version ranges in pyproject.toml, in a new environment:
#
#     sh tests/ranges.sh (oldest | newest) PYTHON [FOLDER]
#
# The tests chosen use every dependency but those of the `sequence` and `cuda` extras, which are
# several GB and whose floors are the releases that `make test` uses. ONNX Runtime needs Python 3.14.
set -eu
cd "$(dirname "$0")/.."
folder=${3:-.venv-$1}

"$2" -m venv --clear "$folder"
touch "$folder/floors.txt"
if [ "$1" = oldest ]; then
    grep -oE '"[][a-z0-9._-]+>=[0-9.]+' pyproject.toml | sed 's/"//; s/\[.*\]//; s/>=/==/' \
        > "$folder/floors.txt"
fi
"$folder/bin/pip" install --quiet --no-compile -c "$folder/floors.txt" \
    '.[kafka,postgres,spark,tune]' httpx hypothesis pytest xlsxwriter \
    'onnxruntime; python_version < "3.15"'

"$folder/bin/pytest" tests/formats tests/cli/test_commands.py tests/embeddings/test_index.py \
    tests/evaluation/test_intent.py tests/kernels tests/reading/test_files.py \
    tests/reading/test_workbooks.py tests/service/test_answers.py tests/store/test_contract.py \
    tests/store/test_kafka.py tests/tuning/test_documents.py tests/tuning/test_search.py \
    tests/data/spark/test_reading.py
