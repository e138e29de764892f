package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/text"
)

// Format is the value of -o.
type Format string

// The formats.
const (
	Text Format = ""
	JSON Format = "json"
	YAML Format = "yaml"
)

func (f *Format) String() string { return string(*f) }
func (f *Format) Type() string   { return "format" }

func (f *Format) Set(value string) error {
	if *f = Format(strings.ToLower(value)); *f != JSON && *f != YAML {
		return errors.New("use json or yaml")
	}
	return nil
}

// message gives a protobuf message the JSON form that the RPC has.
type message struct{ proto.Message }

func (m message) MarshalJSON() ([]byte, error) { return protojson.Marshal(m.Message) }

func messages[M proto.Message](all []M) []message {
	list := make([]message, len(all))
	for i, each := range all {
		list[i] = message{each}
	}
	return list
}

// Clusters prints a list, or else the first cluster, if there is one.
func (f Format) Clusters(w io.Writer, asList bool, clusters ...*musterv1.Cluster) error {
	switch {
	case asList:
		return f.Write(w, map[string]any{"clusters": messages(clusters)})
	case len(clusters) > 0:
		return f.Write(w, message{clusters[0]})
	}
	return nil
}

// writeNext prints a document of a stream.
func (f Format) writeNext(w io.Writer, document any) error {
	if f == YAML {
		text.Say(w, "---")
	}
	return f.Write(w, document)
}

// Write prints one document, or nothing if the format is Text. A character that a terminal would obey
// is written as an escape, so a parser still reads the exact text.
func (f Format) Write(w io.Writer, document any) error {
	if f == Text {
		return nil
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document); err != nil {
		return err
	}
	if f == YAML {
		return writeYAML(w, out.Bytes())
	}
	return writeEscaped(w, out.String(), func(r rune) (escape string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escape += fmt.Sprintf(`\u%04x`, unit)
		}
		return escape
	})
}

func writeYAML(w io.Writer, asJSON []byte) error {
	var tree any
	if err := utiljson.Unmarshal(asJSON, &tree); err != nil {
		return err
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := errors.Join(encoder.Encode(quoteHidden(tree)), encoder.Close()); err != nil {
		return err
	}
	return writeEscaped(w, out.String(), func(r rune) string { return fmt.Sprintf(`\U%08x`, r) })
}

// quoteHidden puts strings that need escapes in double quotes, the one YAML style that has them.
func quoteHidden(tree any) any {
	switch v := tree.(type) {
	case map[string]any:
		for key := range v {
			v[key] = quoteHidden(v[key])
		}
	case []any:
		for i := range v {
			v[i] = quoteHidden(v[i])
		}
	case string:
		// A script stays a block that can be edited. The library misplaces one that begins with a space.
		if strings.ContainsFunc(strings.ReplaceAll(v, "\n", ""), hidden) || strings.Contains(v, "\n") && strings.TrimLeft(v, " \n") != v {
			return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: v}
		}
	}
	return tree
}

func hidden(r rune) bool { return !unicode.IsGraphic(r) }

func writeEscaped(w io.Writer, document string, escape func(rune) string) error {
	var out bytes.Buffer
	for _, r := range document {
		if r != '\n' && hidden(r) {
			out.WriteString(escape(r))
		} else {
			out.WriteRune(r)
		}
	}
	_, err := out.WriteTo(w)
	return err
}
