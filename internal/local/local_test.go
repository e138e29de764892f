package local

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

var (
	near = Kubernetes{Server: "https://near.invalid"}
	far  = Kubernetes{Server: "https://far.invalid"}
)

func newHome(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
}

func publish(t *testing.T, record Record) (withdraw func()) {
	withdraw, err := Publish(record)
	require.NoError(t, err)
	t.Cleanup(withdraw)
	return withdraw
}

func parse(t *testing.T, address string) *url.URL {
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	return parsed
}

func TestARecordIsPrivateAndGoesWithItsServer(t *testing.T) {
	newHome(t)
	withdraw := publish(t, Record{URL: "http://127.0.0.1:1", Token: "secret", Kubernetes: near})
	files := recordFiles()
	require.Len(t, files, 1)
	for path, want := range map[string]os.FileMode{files[0]: 0o600, filepath.Dir(files[0]): 0o700} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), path)
	}
	found, err := Read().For(near)
	require.NoError(t, err)
	assert.Equal(t, "secret", found.Token)

	withdraw()
	left, err := os.ReadDir(filepath.Dir(files[0]))
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAnEndedServersRecordOnlyGuardsItsToken(t *testing.T) {
	newHome(t)
	address := parse(t, "http://127.0.0.1:1")
	publish(t, Record{URL: address.String(), Token: "chosen", Lasting: true, Kubernetes: near})()
	records := Read()
	_, err := records.For(near)
	assert.ErrorIs(t, err, ErrNotRunning)
	_, err = records.At(address)
	assert.ErrorIs(t, err, ErrNotRunning)
	assert.True(t, records.OwnToken("chosen"))
	assert.True(t, records.HasLeft(address, "chosen"))
	assert.False(t, records.HasLeft(address, "another"))

	publish(t, Record{URL: "http://127.0.0.1:2", Kubernetes: far})
	assert.Len(t, Read(), 2, "a server for another Kubernetes leaves the record alone")
	publish(t, Record{URL: "http://127.0.0.1:3", Kubernetes: near})
	assert.Len(t, Read(), 2, "its successor replaces it")
}

func TestALockedRecordMayStillNotCount(t *testing.T) {
	elsewhere, err := json.Marshal(Record{Kubernetes: near, Network: "another machine with the same home folder"})
	require.NoError(t, err)
	for why, spoil := range map[string]func(file string) error{
		"it is from another machine": func(file string) error { return os.WriteFile(file, elsewhere, 0o600) },
		"others can write it":        func(file string) error { return os.Chmod(file, 0o666) },
		"it is cut short":            func(file string) error { return os.Truncate(file, 10) },
	} {
		newHome(t)
		publish(t, Record{URL: "http://127.0.0.1:1", Kubernetes: near})
		require.NoError(t, spoil(recordFiles()[0]))
		_, err := Read().For(near)
		assert.ErrorIs(t, err, ErrNotRunning, why)
	}
}

func TestTwoServersForOneKubernetesAreNotChosenBetween(t *testing.T) {
	newHome(t)
	publish(t, Record{URL: "http://127.0.0.1:1", Kubernetes: near})
	publish(t, Record{URL: "http://127.0.0.1:2", Kubernetes: near})
	_, err := Read().For(near)
	assert.ErrorContains(t, err, "at http://127.0.0.1:1 and http://127.0.0.1:2")
	assert.NotErrorIs(t, err, ErrNotRunning)
}

func TestWhichKubernetesAreTheSame(t *testing.T) {
	file := filepath.Join(t.TempDir(), "ca.crt")
	require.NoError(t, os.WriteFile(file, []byte("ours\n"), 0o600))
	identify := func(host string, trust rest.TLSClientConfig) Kubernetes {
		kubernetes, err := KubernetesOf(&rest.Config{Host: host, TLSClientConfig: trust})
		require.NoError(t, err)
		return kubernetes
	}
	ours := identify("https://a.invalid", rest.TLSClientConfig{CAData: []byte("ours")})
	assert.True(t, ours.Is(identify("https://a.invalid/", rest.TLSClientConfig{CAFile: file})))
	assert.True(t, ours.Is(identify("https://a.invalid", rest.TLSClientConfig{Insecure: true})))
	assert.False(t, ours.Is(identify("https://a.invalid", rest.TLSClientConfig{CAData: []byte("theirs")})))
	assert.False(t, ours.Is(identify("https://b.invalid", rest.TLSClientConfig{CAFile: file})))
}

func TestAnyTokenSurvivesAURL(t *testing.T) {
	record := Record{URL: "http://127.0.0.1:1", NATS: "127.0.0.1:2", Token: `a+b/c=,:@#&%`}
	assert.Equal(t, record.Token, parse(t, record.NATSURL()).User.Username())
	assert.NotContains(t, record.NATSURL(), ",", "NATS' clients split a URL there")
	fragment, err := url.ParseQuery(parse(t, record.Link()).EscapedFragment())
	require.NoError(t, err)
	assert.Equal(t, record.Token, fragment.Get("token"))
}
