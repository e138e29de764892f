package cli

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"pgregory.net/rapid"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/cli/render"
	"github.com/podmuster/muster/internal/gang/manifest"
)

func TestASpecThatIsReadBackLaunchesTheSame(t *testing.T) {
	const file = `{apiVersion: podmuster.io/v1alpha1, kind: MusterCluster, metadata: {name: a, labels: {"y": "no"}}, spec: {timeouts: {run: 2d12h, pull: 0s},
		groups: [{name: g, template: {spec: {activeDeadlineSeconds: 31536000, containers: [{name: main, image: a.invalid}]}}}],
		fallbacks: [{name: f, patch: {spec: {nodeSelector: null}}}]}}`
	pieces := strings.Split("\n| |\t|\r|a|#|:|- |'|\"|\\|yes|1e3|0x1|~|null|<<|=|---|2026-01-01|1:30|\x1b|é|\u00a0|\u2028|\ufeff|😀", "|")
	rapid.Check(t, func(t *rapid.T) {
		req, err := manifest.ReadLaunch(strings.NewReader(file), "ml")
		require.NoError(t, err)
		written := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6).Draw(t, "text"), "")
		group := req.GetSpec().GetGroups()[0]
		group.Run, req.Annotations = "true\n"+written, map[string]string{"note": written}
		container := group.GetTemplate().GetFields()["spec"].GetStructValue().GetFields()["containers"].GetListValue().GetValues()[0]
		container.GetStructValue().GetFields()["args"] = structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{structpb.NewStringValue(written)}})

		saved, err := manifest.Of(&musterv1.Cluster{Namespace: "ml", Name: "a", Labels: req.GetLabels(), Annotations: req.GetAnnotations()}, req.GetSpec())
		require.NoError(t, err)
		for _, format := range []render.Format{render.YAML, render.JSON} {
			var out bytes.Buffer
			require.NoError(t, format.Write(&out, saved))
			printed := out.String()
			require.Contains(t, printed, "2d12h")
			again, err := manifest.ReadLaunch(&out, "other")
			require.NoError(t, err, printed)
			require.True(t, proto.Equal(req, again), printed)
		}
	})
}
