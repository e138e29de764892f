package spec

import (
	"strings"

	"github.com/hbollon/go-edlib"
)

// closest returns the candidate that word is probably a misspelling of, or "".
func closest(word string, candidates []string) string {
	word = strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(word))
	best, limit := "", min(2, len(word)/3)
	for _, candidate := range candidates {
		if len(word) > len(candidate)+limit {
			continue
		}
		if d := edlib.OSADamerauLevenshteinDistance(word, strings.ToLower(candidate)); d <= limit {
			best, limit = candidate, d-1
		}
	}
	return best
}
