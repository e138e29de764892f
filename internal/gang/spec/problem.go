package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/podmuster/muster/internal/text"
)

const (
	maxProblems    = 20
	maxQuotedBytes = 80
)

// Problem is one reason to refuse a request.
type Problem struct {
	// Field is a path such as spec.groups[0].replicas.
	Field   string
	Message string
}

// InvalidError lists what is wrong with a request.
type InvalidError struct {
	Problems []Problem
	// Omitted counts the problems beyond those listed.
	Omitted int
}

// Error has one line for each problem.
func (e *InvalidError) Error() string {
	lines := make([]string, 0, len(e.Problems)+1)
	for _, p := range e.Problems {
		lines = append(lines, p.Field+": "+p.Message)
	}
	if e.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", e.Omitted))
	}
	return strings.Join(lines, "\n")
}

// checker collects the problems of one request.
type checker struct {
	found InvalidError
	// explained holds fields whose absence follows from a problem that is already listed.
	explained []string
}

func (c *checker) full() bool { return len(c.found.Problems) == maxProblems }

func (c *checker) add(field, format string, args ...any) {
	if c.full() {
		c.found.Omitted++
		return
	}
	c.found.Problems = append(c.found.Problems, Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

// explain keeps one mistake from also being reported as a missing field.
func (c *checker) explain(field string) {
	if !c.full() {
		c.explained = append(c.explained, field)
	}
}

func (c *checker) missing(field, advice string) {
	covers := func(known string) bool { return field == known || strings.HasPrefix(field, known+".") }
	if !slices.ContainsFunc(c.explained, covers) {
		c.add(field, "required%s", advice)
	}
}

func (c *checker) err() error {
	if len(c.found.Problems) == 0 {
		return nil
	}
	return &c.found
}

var plainKey = regexp.MustCompile(`^[\w-]{1,63}$`)

// child extends a path by a key, which may be any bytes.
func child(path, key string) string {
	if !plainKey.MatchString(key) {
		return path + "[" + quote(key) + "]"
	}
	return strings.TrimPrefix(path+"."+key, ".")
}

func item(path string, index int) string { return path + "[" + strconv.Itoa(index) + "]" }

// quote spells out all but ASCII, so that a look-alike or invisible character shows.
func quote(s string) string {
	if len(s) > maxQuotedBytes {
		s = text.Head(s, maxQuotedBytes)
		return strconv.Quote(s)
	}
	return strconv.QuoteToASCII(s)
}
