#!/bin/sh
# Runs each fuzz target whose name matches $1, for the time $2. Go fuzzes only one at a time.
status=0
for file in $(git grep --untracked -l '^func Fuzz' -- '*_test.go'); do
	for target in $(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' "$file" | grep -E "$1"); do
		echo "== $target"
		go test "./$(dirname "$file")" -run='^$' -fuzz="^$target\$" -fuzztime="$2" -fuzzminimizetime=20x -parallel=1 || status=1
	done
done
exit $status
