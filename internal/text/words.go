package text

import (
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Say writes a line for a person. Text from pods, files and servers can hold terminal escapes, which it spells out.
func Say(w io.Writer, format string, args ...any) {
	// There is nowhere to report a broken terminal.
	_, _ = io.WriteString(w, Printable(fmt.Sprintf(format, args...))+"\n")
}

// Word drops an enum's prefix. A value from a newer release shows as its number.
func Word(enum fmt.Stringer) string {
	name := enum.String()
	return name[strings.Index(name, "_")+1:]
}

// Count gives "1 pod" or "2 pods".
func Count[N int | int32 | uint32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Moment gives a time, and how far it is from now.
func Moment(t, now time.Time) string {
	at := t.In(now.Location()).Format(time.RFC3339)
	if left := t.Sub(now); left >= time.Second {
		return at + " (in " + duration.HumanDuration(left) + ")"
	}
	return at + " (" + duration.HumanDuration(max(0, now.Sub(t))) + " ago)"
}
