package text

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var days = regexp.MustCompile(`[\d.]+d`)

// ParseDuration reads a Go duration, which may also have days: 90s, 1d or 2d12h.
func ParseDuration(written string) (time.Duration, error) {
	parsed, err := time.ParseDuration(days.ReplaceAllStringFunc(written, func(part string) string {
		count, err := strconv.ParseFloat(strings.TrimSuffix(part, "d"), 64)
		if err != nil {
			return part
		}
		return strconv.FormatFloat(count*day.Hours(), 'f', -1, 64) + "h"
	}))
	if err != nil {
		return 0, errors.New("must be a duration with a unit, such as 30s, 5m, 1h30m or 2d")
	}
	return parsed, nil
}

// Duration is exact, and as a person would write it: 2d12h, not 60h0m0s.
func Duration(d time.Duration) (written string) {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.length {
			written, d = fmt.Sprint(written, int64(d/unit.length), unit.name), d%unit.length
		}
	}
	if d != 0 || written == "" {
		written += d.String()
	}
	return written
}
