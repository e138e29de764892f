package render

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func TestDocumentsAreExactAndSafeForATerminal(t *testing.T) {
	decoders := map[Format]func([]byte, any) error{
		JSON: json.Unmarshal,
		YAML: func(data []byte, into any) error { return yaml.Unmarshal(data, into) },
	}
	for f, decode := range decoders {
		for _, tail := range []string{
			"\x1b[2J\x00\x7f\u009b\u0085", "a\u202eb", `\` + "\u202e", "\U000e0041\ufeff\u2028", " a\n\tb\n\n", "é 🚀 <&>", "yes", "12", "a: b",
		} {
			var out strings.Builder
			require.NoError(t, f.Write(&out, message{&musterv1.Diagnosis{LogTail: tail}}))
			assert.False(t, strings.ContainsFunc(strings.ReplaceAll(out.String(), "\n", ""), hidden), "%s: %q", f, &out)

			var got map[string]any
			require.NoError(t, decode([]byte(out.String()), &got))
			assert.Equal(t, tail, got["logTail"], f)
		}
	}
}

func TestDocumentLayout(t *testing.T) {
	cluster := &musterv1.Cluster{Revision: 42, State: musterv1.State_STATE_UP, Desired: 1000000}
	for f, want := range map[Format]string{
		YAML: "clusters:\n- desired: 1000000\n  revision: \"42\"\n  state: STATE_UP\n",
		JSON: "{\n  \"clusters\": [\n    {\n      \"revision\": \"42\",\n      \"state\": \"STATE_UP\",\n      \"desired\": 1000000\n    }\n  ]\n}\n",
	} {
		var out strings.Builder
		require.NoError(t, f.Clusters(&out, true, cluster))
		assert.Equal(t, want, out.String())
	}
}
